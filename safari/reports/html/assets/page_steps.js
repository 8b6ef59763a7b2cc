// The list of steps. Only those near the viewport are in the document.

const BATCH = 20;
const MOST_ROWS = 120;
const CALL_START = 160; // all that is unfolded of a call whose edit is shown as a diff
const READING_LINE = 0.4; // how far down the box a step is put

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
    if (!row) return; // a run with no steps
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
    const number = link("number", `${run.anchor}/${step}`, String(step));
    number.title = run.sources[step] && `In the log: ${run.sources[step]}`;
    const hit = step === this.current ? this.hit : undefined;
    const name = new Passage(speaker.name, [], this.pattern, hit);
    const header = element(
      "header",
      "",
      element("b", "", ...name.nodes()),
      speaker.role === "tool" && speaker.name !== "tool" && element("small", "", "result"),
      ...pins.map((pin) => Object.assign(badge(pin.tone, pin.badge), { title: pin.title })),
      has(run.errors) && badge("open", run.exitCodes[step] ? `error · exit ${run.exitCodes[step]}` : "error"),
      ...run.tests.filter((test) => test.step === step).map(testBadge),
      ...changeLinks(run, step),
      has(run.ledTo) && badge("plain", "affected"),
      run.read?.some(([first, last]) => first <= step && step <= last) && element("small", "was-read", "read"),
    );
    const marks = run.marks.filter((mark) => mark.step === step);
    const passage = new Passage(run.texts[step], marks, this.pattern, hit === undefined ? hit : hit - name.hits.length);
    const edits = run.edits.filter((edit) => edit.step === step);
    const sizes = edits.length ? { head: Math.min(edits[0].callsStart + CALL_START, FOLD.head), tail: 0, diff: 0 } : {};
    const text = element("pre", "", ...passage.nodes(sizes));
    const body = element("div", `step ${colourOf(run, speaker.lane)} ${pins[0]?.tone ?? ""}`, number, header, text, ...edits.map((edit) => editBox(run, edit)));
    if (step === this.current) body.setAttribute("aria-current", "step");
    const skipped = step - previous - 1;
    const gap = skipped > 0 && button("gap", count(skipped, "step"), () => this.onGap(step));
    const request = run.requests.find(({ start }) => start === step);
    const heading = request && element("h2", "request-start", `Request ${request.number} of ${run.requests.length}`);
    const row = element("div", "", gap, heading, body);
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
