// The list of steps. Only those near the viewport are in the document, and a long one is folded.

const BATCH = 20;
const MOST_ROWS = 120;
const FOLD = { head: 700, tail: 200, margin: 200, least: 300, opening: 30000, hits: 12 };
const MOST_HITS = 1000;
const READING_LINE = 0.4; // how far down the box a step is put

/** The hits that are marked: at most MOST_HITS, around the one numbered `current`. */
function hitsIn(text, pattern, current) {
  const hits = [];
  let number = 0;
  for (const { index: start, 0: found } of pattern ? text.matchAll(pattern) : []) {
    if (number >= (current ?? 0) - MOST_HITS / 2) hits.push({ start, end: start + found.length, isCurrent: number === current });
    if (hits.length === MOST_HITS) break;
    number++;
  }
  return hits;
}

/** A step's text, with the evidence and the search's hits marked. The two may overlap. */
class Passage {
  constructor(text, marks, pattern, currentHit) {
    Object.assign(this, { text, marks, hits: hitsIn(text, pattern, currentHit) });
  }

  /** The next offset that cuts no word in two, if one is near, and never an emoji. */
  boundary(offset) {
    const at = clamp(offset, 0, this.text.length);
    const space = at && this.text.slice(at, at + 40).search(/(?<=\s)\S/);
    if (space > 0) return at + space;
    return (this.text.charCodeAt(at) & 0xfc00) === 0xdc00 ? at + 1 : at;
  }

  /** The head, the tail and what surrounds each mark. */
  nodes() {
    const size = this.text.length;
    const marked = [...this.marks, ...this.hits.filter((hit, i) => i < FOLD.hits || hit.isCurrent)];
    const wanted = marked.map(({ start, end }) => [start - FOLD.margin, end + FOLD.margin]);
    wanted.push([0, FOLD.head], [size - FOLD.tail, size]);
    const shown = [];
    for (const span of wanted.sort((a, b) => a[0] - b[0])) {
      const [start, end] = span.map((offset) => this.boundary(offset));
      const before = shown.at(-1);
      if (before && start <= before[1] + FOLD.least) before[1] = Math.max(before[1], end);
      else shown.push([start, end]);
    }
    return shown.flatMap(([start, end], i) => [...(i ? [this.fold(shown[i - 1][1], start)] : []), ...this.slice(start, end)]);
  }

  fold(start, end) {
    const hits = this.hits.some((hit) => hit.start >= start && hit.start < end) ? ", with matches" : "";
    const node = button("fold", `${count(end - start, "more character")}${hits}`, () => {
      const stop = Math.min(this.boundary(start + FOLD.opening), end);
      node.replaceWith(...this.slice(start, stop), ...(stop < end ? [this.fold(stop, end)] : []));
    });
    return node;
  }

  slice(start, end) {
    const inner = [...this.marks, ...this.hits].flatMap((span) => [span.start, span.end]);
    const cuts = [...new Set([start, end, ...inner.filter((at) => at > start && at < end)])].sort((a, b) => a - b);
    return cuts.slice(1).map((to, i) => {
      const text = this.text.slice(cuts[i], to);
      const covers = (span) => span.start <= cuts[i] && to <= span.end;
      const quotes = this.marks.filter(covers);
      const hit = this.hits.find(covers);
      const kinds = [quotes.length && "evidence", hit && "hit", hit?.isCurrent && "current"].filter(Boolean);
      if (!kinds.length) return text;
      const node = element("mark", kinds.join(" "), text);
      node.dataset.quotes = quotes.map((quote) => quote.at).join(" ");
      return node;
    });
  }
}

class StepList {
  constructor(onScroll, onGap) {
    Object.assign(this, { onScroll, onGap, box: byId("steps"), list: [] });
    this.box.addEventListener("scroll", () => this.fill());
    addEventListener("resize", () => this.fill());
    this.box.addEventListener("keydown", (event) => {
      if (event.key !== "Tab" || event.shiftKey || event.target !== this.box) return;
      // Tab goes to the row being read. Left alone, it would scroll to the first row in the document.
      event.preventDefault();
      this.readingRow().querySelector(".number").focus({ preventScroll: true });
    });
  }

  /** Show the steps in `list`, at `step`, and there at the quote that starts at `quote` or at the hit numbered `hit`. */
  show(run, list, pattern, { step, quote, hit }) {
    Object.assign(this, { run, list, pattern, current: step, hit });
    const position = Math.min(firstFrom(list, step ?? 0), list.length - 1);
    [this.from, this.to] = [Math.max(position - BATCH, 0), Math.min(position + BATCH, list.length)];
    this.box.replaceChildren(...this.rows(this.from, this.to));
    const row = this.box.children[position - this.from];
    const sought = quote === undefined ? (hit === undefined ? "mark" : ".current") : `[data-quotes~="${quote}"]`;
    const top = (node) => node.getBoundingClientRect().top;
    const room = this.box.clientHeight;
    const depth = top(row.querySelector(sought) ?? row) - top(row);
    this.box.scrollTop += top(row) - top(this.box) - Math.min(room * READING_LINE, room * (1 - READING_LINE) - depth);
    this.fill();
  }

  inView() {
    const frame = this.box.getBoundingClientRect();
    return [...this.box.children].filter((row) => {
      const { top, bottom } = row.getBoundingClientRect();
      return bottom > frame.top && top < frame.bottom;
    });
  }

  /** The current step's row, unless the reader has scrolled away from it. */
  readingRow() {
    const rows = this.inView();
    const line = this.box.getBoundingClientRect().top + this.box.clientHeight * READING_LINE;
    const current = rows.find((row) => Number(row.dataset.step) === this.current);
    return current ?? rows.find((row) => row.getBoundingClientRect().bottom > line) ?? rows.at(-1);
  }

  /** Where a move starts. After scrolling it is between two steps, so that neither is skipped. */
  readingStep() {
    if (this.current === undefined && !this.box.scrollTop) return undefined;
    const step = Number(this.readingRow().dataset.step);
    return step === this.current ? step : step + 0.5;
  }

  rows(from, to) {
    return this.list.slice(from, to).map((step, i) => this.row(step, this.list[from + i - 1] ?? -1));
  }

  row(step, previous) {
    const { run } = this;
    const speaker = speakerOf(run, step);
    const pins = run.pins.filter((pin) => pin.step <= step && step <= pin.last);
    const has = (list) => list[firstFrom(list, step)] === step;
    const number = element("a", "number", String(step));
    number.href = `#${run.anchor}/${step}`;
    number.title = run.sources[step] && `In the log: ${run.sources[step]}`;
    const hit = step === this.current ? this.hit : undefined;
    const name = new Passage(speaker.name, [], this.pattern, hit);
    const header = element(
      "header",
      "",
      element("b", "", ...name.nodes()),
      speaker.role === "tool" && speaker.name !== "tool" && element("small", "", "result"),
      ...pins.map((pin) => Object.assign(element("span", `badge ${pin.tone}`, pin.badge), { title: pin.title })),
      has(run.errors) && element("span", "badge open", "error"),
      has(run.ledTo) && element("span", "badge plain", "affected"),
      run.read?.some(([first, last]) => first <= step && step <= last) && element("small", "was-read", "read"),
    );
    const marks = run.marks.filter((mark) => mark.step === step);
    const passage = new Passage(run.texts[step], marks, this.pattern, hit === undefined ? hit : hit - name.hits.length);
    const text = element("pre", "", ...passage.nodes());
    const body = element("div", `step ${colourOf(run, speaker.lane)} ${pins[0]?.tone ?? ""}`, number, header, text);
    if (step === this.current) body.setAttribute("aria-current", "step");
    const skipped = step - previous - 1;
    const gap = skipped > 0 && button("gap", count(skipped, "step"), () => this.onGap(step));
    const row = element("div", "", gap, body);
    row.dataset.step = step;
    return row;
  }

  /** Add rows at an end that has come near, drop as many at the other, and hold the view still. */
  fill() {
    const { box } = this;
    if (!box.clientHeight || !this.list.length) return;
    const [anchor] = this.inView();
    const before = anchor.getBoundingClientRect().top;
    if (box.scrollHeight - box.scrollTop < 2 * box.clientHeight && this.to < this.list.length) {
      box.append(...this.rows(this.to, (this.to = Math.min(this.to + BATCH, this.list.length))));
      for (; this.to - this.from > MOST_ROWS && box.firstChild !== anchor; this.from++) box.firstChild.remove();
    } else if (box.scrollTop < box.clientHeight && this.from > 0) {
      const end = this.from;
      box.prepend(...this.rows((this.from = Math.max(end - BATCH, 0)), end));
      for (; this.to - this.from > MOST_ROWS && box.lastChild !== anchor; this.to--) box.lastChild.remove();
    }
    const shift = anchor.getBoundingClientRect().top - before;
    if (shift) box.scrollTop += shift;
    const rows = this.inView();
    this.onScroll(Number(rows[0].dataset.step), Number(rows.at(-1).dataset.step));
  }
}
