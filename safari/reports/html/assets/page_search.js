// Searching one run. The list of runs and the run's own page both use it, so they find the same matches.

// The grader's output, the task and the instructions are searched as if they were steps before the first.
const GRADER = -3;
const TASK = -2;
const INSTRUCTIONS = -1;
const LEFT_OUT = /\s*\[… ([\d,]+) characters left out …\]\s*/;

/**
 * A literal search, in any case. Null for an empty one.
 * A quote pasted from a card has its line ends turned into spaces, and may have lost its middle or its end.
 */
function patternOf(query) {
  const literal = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/\s+/g, "\\s+");
  const gap = (size) => `[^]{0,${Number(size.replaceAll(",", "")) + query.length}}?`;
  const parts = query.trim().replace(/(?<=\S)\s*…$/, "").split(LEFT_OUT);
  const source = parts.map((part, i) => (i % 2 ? parts[i - 1] && parts[i + 1] && gap(part) : literal(part))).join("");
  return source ? new RegExp(source, "giu") : null;
}

function countIn(text, pattern) {
  let found = 0;
  for (pattern.lastIndex = 0; pattern.test(text); ) found++;
  return found;
}

/** Every match in a run, numbered from 0. A step's matches start with those in its speaker's name. */
class Matches {
  constructor(run, pattern) {
    Object.assign(this, { pattern, places: [], firsts: [], total: 0 });
    if (!pattern) return;
    // Most logs have the task as a step too, and it is counted there.
    const outsideSteps = (text) => (run.texts.some((step) => step.includes(text)) ? 0 : countIn(text, pattern));
    this.add(GRADER, countIn(run.grader, pattern));
    this.add(TASK, outsideSteps(run.task));
    this.add(INSTRUCTIONS, outsideSteps(run.instructions));
    const inName = run.speakers.map((speaker) => countIn(speaker.name, pattern));
    run.texts.forEach((text, step) => this.add(step, inName[run.speakerOf[step]] + countIn(text, pattern)));
  }

  add(place, found) {
    if (!found) return;
    this.places.push(place);
    this.firsts.push(this.total);
    this.total += found;
  }

  get steps() {
    return this.places.filter((place) => place >= 0);
  }

  /** The number of the first match at or after a step, or `total` if there is none. */
  from(step) {
    return this.firsts[firstFrom(this.places, step)] ?? this.total;
  }

  /** Where a match is, and which of the matches there. */
  locate(number) {
    const position = firstFrom(this.firsts, number + 1) - 1;
    return { place: this.places[position], hit: number - this.firsts[position] };
  }

  /** `the instructions`, `3 steps` */
  describe() {
    const { places, steps } = this;
    return [
      places.includes(GRADER) && "the grader's output",
      places.includes(TASK) && "the task",
      places.includes(INSTRUCTIONS) && "the instructions",
      steps.length && count(steps.length, "step"),
    ].filter(Boolean);
  }
}
