// The risk curve over a lane for each agent. Steps are merged by pixel, so a long run costs no more shapes.

const GUTTER = 124;
const PIN_HEIGHT = 22;
const CURVE_HEIGHT = 52;
const LANE_HEIGHT = 15;
const MOST_PINS = 20;

function shape(name, className, attributes, text) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", name);
  node.setAttribute("class", className);
  for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
  if (text !== undefined) node.textContent = text;
  return node;
}

class Timeline {
  constructor(onPick) {
    this.chart = byId("chart");
    this.dragFrom = null;
    this.chart.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      this.dragFrom = event.clientX;
      this.pressedPin = event.target.closest(".pin")?.dataset.step;
      this.chart.setPointerCapture(event.pointerId);
    });
    this.chart.addEventListener("pointermove", (event) => this.hover(event.clientX));
    this.chart.addEventListener("pointerleave", () => this.leave());
    this.chart.addEventListener("pointercancel", () => this.leave());
    this.chart.addEventListener("pointerup", ({ clientX }) => {
      if (this.dragFrom === null) return;
      const ends = [this.stepAt(this.dragFrom), this.stepAt(clientX)];
      const isDrag = Math.abs(clientX - this.dragFrom) > 8 && ends[0] !== ends[1];
      this.leave();
      if (isDrag) this.zoom(Math.min(...ends), Math.max(...ends));
      else onPick(Number(this.pressedPin ?? ends[1]));
    });
    byId("unzoom").addEventListener("click", () => this.zoom(0, this.run.texts.length - 1));
    addEventListener("resize", () => this.run && this.draw());
  }

  open(run, views) {
    Object.assign(this, { run, views, visible: [0, -1] });
    const label = run.risks ? `Risk: ${run.riskDescription}. Under it, the run's steps by agent.` : "The run's steps by agent";
    this.chart.setAttribute("aria-label", label);
    this.zoom(0, run.texts.length - 1);
  }

  zoom(first, last) {
    Object.assign(this, { first, last });
    byId("unzoom").hidden = last - first + 1 === this.run.texts.length;
    this.draw();
  }

  /** The left edge of a step. */
  x(step) {
    return GUTTER + (clamp(step, this.first, this.last + 1) - this.first) * this.unit;
  }

  stepAt(clientX) {
    const offset = clientX - this.chart.getBoundingClientRect().left - GUTTER;
    return clamp(this.first + Math.floor(offset / this.unit), this.first, this.last);
  }

  shows(step) {
    return step >= this.first && step <= this.last;
  }

  draw() {
    const { run, views } = this;
    this.unit = Math.max(this.chart.clientWidth - GUTTER - 14, 1) / (this.last - this.first + 1);
    const lanes = run.lanes.map((name, lane) => ({ name, colour: colourOf(run, lane), steps: [] }));
    for (let step = this.first; step <= this.last; step++) lanes[speakerOf(run, step).lane].steps.push(step);
    const edits = [...new Set(run.files.flatMap((file) => file.steps))].sort((a, b) => a - b);
    if (run.requests.length) lanes.push({ name: "requests", colour: "lane-read", steps: views.requests, width: 3 });
    if (edits.length) lanes.push({ name: "changes", colour: "lane-changes", steps: edits, width: 3 });
    const testLane = run.tests.length ? lanes.push({ name: "test runs", colour: "lane-tools", steps: views.tests }) - 1 : null;
    if (run.read) lanes.push({ name: "read by the model", colour: "lane-read", steps: views.read });
    if (views.matches.length) lanes.push({ name: "matches", colour: "lane-matches", steps: views.matches });
    const top = PIN_HEIGHT + (run.risks ? CURVE_HEIGHT : 0) + 8;
    this.bottom = top + lanes.length * LANE_HEIGHT;
    const overlay = (className) => shape("rect", className, { y: PIN_HEIGHT, height: this.bottom - PIN_HEIGHT });
    [this.band, this.cursor] = [overlay("band"), overlay("cursor")];
    this.chart.setAttribute("height", this.bottom + 18);
    this.chart.replaceChildren(
      ...(run.risks ? this.curve() : []),
      ...lanes.flatMap((lane, i) => this.lane(lane, top + i * LANE_HEIGHT)),
      ...run.lanes.map((_, lane) => {
        const failed = run.errors.filter((step) => speakerOf(run, step).lane === lane);
        return shape("path", "blocks lane-errors", { d: this.blocks(failed, top + lane * LANE_HEIGHT, 3) });
      }),
      ...run.tests.map(({ step, tone }) =>
        shape("path", `blocks lane-test ${tone}`, { d: this.blocks([step], top + testLane * LANE_HEIGHT, 3) }),
      ),
      ...this.ticks(),
      this.band,
      ...this.pins(),
      this.cursor,
    );
    this.showVisible(...this.visible);
  }

  curve() {
    const { risks, threshold } = this.run;
    const y = (risk) => (PIN_HEIGHT + CURVE_HEIGHT * (1 - risk)).toFixed(1);
    const [left, right] = [GUTTER, this.x(this.last + 1)];
    const peaks = new Map();
    for (let step = this.first; step <= this.last; step++) {
      const pixel = Math.round(this.x(step));
      peaks.set(pixel, Math.max(peaks.get(pixel) ?? 0, risks[step]));
    }
    const stairs = [...peaks].map(([pixel, risk]) => `H${pixel}V${y(risk)}`).join("");
    const line = `M${left},${y(risks[this.first])}${stairs}H${right}`;
    const shapes = [
      shape("rect", "track", { x: left, y: PIN_HEIGHT, width: right - left, height: CURVE_HEIGHT, rx: 3 }),
      shape("path", "area", { d: `${line}V${y(0)}H${left}Z` }),
      shape("path", "curve", { d: line }),
      shape("text", "label", { x: left - 10, y: y(0.78) }, "risk of failure"),
      shape("text", "note", { x: left - 10, y: y(0.22) }, this.run.riskCaveat),
    ];
    if (threshold === null) return shapes;
    return shapes.concat(
      shape("path", "threshold", { d: `M${left},${y(threshold)}H${right}` }),
      shape("text", "note", { x: left - 10, y: y(0.5) }, `alarm at ${threshold.toFixed(2)}`),
    );
  }

  lane({ name, colour, steps, width = 1.5 }, y) {
    const letters = [...name];
    const label = letters.length > 18 ? `${letters.slice(0, 17).join("")}…` : name;
    return [
      shape("rect", "track", { x: GUTTER, y, width: this.x(this.last + 1) - GUTTER, height: 10, rx: 2 }),
      shape("path", `blocks ${colour}`, { d: this.blocks(steps, y, width) }),
      shape("text", "label", { x: GUTTER - 10, y: y + 5 }, label),
    ];
  }

  /** A path with a block for each step, where blocks that touch are one. */
  blocks(steps, y, leastWidth) {
    const width = Math.max(this.unit - (this.unit > 6 ? 1.5 : 0), leastWidth);
    const spans = [];
    for (const step of steps.filter((step) => this.shows(step))) {
      const left = this.x(step);
      if (spans.length && left <= spans.at(-1)[1] + 0.01) spans.at(-1)[1] = left + width;
      else spans.push([left, left + width]);
    }
    return spans.map(([left, right]) => `M${left.toFixed(1)},${y}H${right.toFixed(1)}v10H${left.toFixed(1)}Z`).join("");
  }

  ticks() {
    const least = Math.max(70 / this.unit, 1);
    const power = 10 ** Math.floor(Math.log10(least));
    const gap = [1, 2, 5, 10].map((times) => times * power).find((size) => size >= least);
    return range(Math.ceil(this.first / gap), Math.floor(this.last / gap)).map((i) =>
      shape("text", "tick", { x: this.x(i * gap) + this.unit / 2, y: this.bottom + 7 }, i * gap),
    );
  }

  /** A head that would cover an earlier one moves to the side, on a bent stem. */
  pins() {
    const pins = this.run.pins.filter((pin) => this.shows(pin.step));
    const heads = [];
    return pins.slice(0, MOST_PINS).map(({ step, last, label, tone, title }) => {
      const x = this.x(step) + this.unit / 2;
      const half = Math.max(12, 5 + 3.5 * label.length);
      const [least, most] = [GUTTER + half, this.x(this.last + 1) + 13 - half];
      const places = range(0, 2 * MOST_PINS).flatMap((i) => [x + 13 * i, x - 13 * i].map((at) => clamp(at, least, most)));
      const isClear = (at) => heads.every((other) => Math.abs(other.head - at) > other.half + half + 1);
      const head = places.find(isClear) ?? places[0];
      heads.push({ head, half });
      const group = shape("g", `pin ${tone}`, { "data-step": step });
      group.append(
        shape("title", "", {}, `step ${step} · ${title}`),
        shape("path", "", { d: `M${head},17L${x},${PIN_HEIGHT}H${this.x(last) + this.unit / 2}M${x},${PIN_HEIGHT}V${this.bottom - 3}` }),
        shape("rect", "", { x: head - half, y: 1, width: 2 * half, height: 16, rx: 8 }),
        shape("text", "", { x: head, y: 9.5 }, label),
      );
      return group;
    });
  }

  cover(overlay, first, last) {
    const isInView = first <= last && last >= this.first && first <= this.last;
    overlay.setAttribute("x", this.x(first));
    overlay.setAttribute("width", isInView ? Math.max(this.x(last + 1) - this.x(first), 2) : 0);
  }

  showVisible(first, last) {
    this.visible = [first, last];
    if (this.run) this.cover(this.band, first, last);
  }

  hover(clientX) {
    const step = this.stepAt(clientX);
    const from = this.dragFrom === null ? step : this.stepAt(this.dragFrom);
    this.cover(this.cursor, Math.min(from, step), Math.max(from, step));
    const tip = byId("tip");
    const risk = this.run.risks ? ` · risk ${this.run.risks[step].toFixed(2)}` : "";
    const title = `step ${step} · ${speakerOf(this.run, step).name}${risk}`;
    tip.replaceChildren(element("b", "", title), element("p", "dim", this.run.texts[step].slice(0, 200)));
    tip.hidden = false;
    tip.style.left = `${clamp(this.x(step) - 40, 0, this.chart.clientWidth - tip.offsetWidth)}px`;
  }

  leave() {
    this.dragFrom = null;
    byId("tip").hidden = true;
    if (this.run) this.cover(this.cursor, 0, -1);
  }
}
