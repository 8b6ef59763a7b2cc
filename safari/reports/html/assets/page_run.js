// One run's page: its timeline, steps and search. They exist once, and move to the article in view.

const BACKGROUND = [
  { place: TASK, name: "task", title: "Task", side: "prepend" },
  { place: INSTRUCTIONS, name: "instructions", title: "Instructions", side: "append" },
];

class RunPage {
  constructor(onMove) {
    this.onMove = onMove;
    this.timeline = new Timeline((step) => this.go({ step }));
    this.steps = new StepList(
      (first, last) => this.timeline.showVisible(first, last),
      (step) => this.go({ step }, "all"),
    );
    for (const choice of byId("views").children) {
      choice.addEventListener("click", () => this.chooseView(choice.dataset.view));
    }
    byId("find").addEventListener("input", () => {
      this.search();
      if (this.matches.total) this.goToMatch(this.matches.from(this.at.place ?? this.at.step ?? TASK));
      else this.go({ step: this.at.step });
    });
    byId("find").addEventListener("keydown", (event) => {
      if (event.key === "Enter") this.nextMatch(event.shiftKey ? -1 : 1);
    });
    byId("previous-match").addEventListener("click", () => this.nextMatch(-1));
    byId("next-match").addEventListener("click", () => this.nextMatch(1));
    byId("steps").addEventListener("keydown", (event) => {
      if (event.key !== "Home" && event.key !== "End") return;
      event.preventDefault(); // the browser knows only the rows that are in the document
      this.go({ step: this.views[this.view].at(event.key === "Home" ? 0 : -1) });
    });
    byId("go").addEventListener("keydown", (event) => {
      const step = Number.parseInt(event.target.value.replaceAll(",", ""), 10);
      if (!["Enter", "Tab"].includes(event.key) || Number.isNaN(step)) return;
      event.preventDefault();
      event.target.value = "";
      event.target.blur();
      this.go({ step });
    });
  }

  /** The reader's place, as the two halves of an address. */
  get path() {
    return [this.run.anchor, this.at.step, this.at.quote].filter((part) => part !== undefined).join("/");
  }

  get options() {
    const { match } = this.at;
    return { find: byId("find").value, match: match !== undefined && match + 1, view: this.view !== "all" && this.view };
  }

  /** `address` has a step, a quote and the options. It may have been typed, so any of them may be out of range. */
  async open(article, address) {
    this.address = address; // a later one may replace it while the run is unpacked
    if (article !== this.article) await this.load(article);
    if (!this.run || article !== this.article) return;
    const { step, quote, find = "", match, view } = this.address;
    byId("find").value = find;
    this.search();
    this.view = Object.hasOwn(this.views, view) ? view : "all";
    const number = Number.parseInt(match ?? (step === undefined && 1), 10) - 1;
    const place = number >= 0 && number < this.matches.total ? this.matches.locate(number).place : undefined;
    this.at = { step };
    if (place < 0 || (place >= 0 && place === (step ?? place))) this.goToMatch(number);
    else if (step !== undefined) this.go({ step, quote });
    else this.show({ step: this.run.pins[0]?.step ?? this.views.key[0] }, "all");
  }

  async load(article) {
    this.close();
    this.article = article;
    const run = await unpack(article);
    if (!run || article !== this.article) return;
    Object.assign(this, { run: { ...run, anchor: article.id }, views: viewsOf(run), view: "all", at: {} });
    this.addBackground();
    article.querySelector("header").after(byId("timeline"));
    article.append(byId("log"));
    byId("log").hidden = false;
    byId("views").querySelector("[data-view=key]").textContent = run.marks.length ? "Evidence" : "Pinned";
    byId("timeline").hidden = !run.risks;
    if (run.risks) this.timeline.open(run, this.views);
  }

  close() {
    this.article = this.run = this.timeline.run = null;
    byId("timeline").hidden = byId("log").hidden = true;
  }

  addBackground() {
    if (this.article.querySelector(".background")) return;
    for (const { name, title, side } of BACKGROUND.filter(({ name }) => this.run[name].trim())) {
      const summary = element("summary", "", title, element("span", "", this.run[name].slice(0, 200)));
      this.article.querySelector(".findings")[side](element("details", `background ${name}`, summary, element("pre")));
    }
  }

  search() {
    this.matches = new Matches(this.run, patternOf(byId("find").value));
    this.views.matches = this.matches.steps;
    this.markBackground();
    if (this.run.risks) this.timeline.draw();
  }

  /** Mark the search's hits in the task and the instructions, and unfold the one that has the present match. */
  markBackground(at = {}) {
    for (const { place, name } of BACKGROUND) {
      const details = this.article.querySelector(`.background.${name}`);
      const pattern = this.matches.places.includes(place) ? this.matches.pattern : null;
      const hit = at.place === place ? at.hit : undefined;
      details?.querySelector("pre").replaceChildren(...new Passage(this.run[name], [], pattern, hit).nodes());
      if (hit !== undefined) details.open = true;
    }
  }

  /** The matches wrap around. */
  goToMatch(number) {
    const match = (number + this.matches.total) % this.matches.total;
    const { place, hit } = this.matches.locate(match);
    this.go({ step: place < 0 ? this.at.step : place, match, place, hit });
  }

  nextMatch(direction) {
    const { matches, at } = this;
    if (!matches.total) return;
    if (at.match !== undefined) this.goToMatch(at.match + direction);
    else this.goToMatch(matches.from(Math.ceil(this.steps.readingStep() ?? TASK)) - (direction > 0 ? 0 : 1));
  }

  /** To the next or previous step of a view, from where the reader is. All but the whole run wrap around. */
  move(name, direction) {
    const list = this.views[name];
    if (!list.length) return;
    const from = this.steps.readingStep() ?? -1;
    const position = direction > 0 ? firstFrom(list, Math.floor(from) + 1) : firstFrom(list, from) - 1;
    this.go({ step: name === "all" ? list[clamp(position, 0, list.length - 1)] : list.at(position % list.length) });
  }

  chooseView(view) {
    const list = this.views[view];
    const { step } = this.at;
    const stays = view === "all" || list.includes(step);
    this.go(stays ? this.at : { step: list[firstFrom(list, step ?? 0)] ?? list.at(-1) }, view);
  }

  /** Show a place and bring it on screen, in the view if that has it. On a phone the steps are under the findings. */
  go(at, view = this.view) {
    const step = at.step === undefined ? undefined : clamp(at.step, 0, this.run.texts.length - 1);
    this.show({ ...at, step }, this.views[view].includes(step) ? view : "all");
    const target = at.place < 0 ? this.article.querySelector(".background .current") : byId("log");
    target.scrollIntoView({ block: at.place < 0 ? "center" : "nearest" });
    if (!document.activeElement.closest(".toolbar, nav")) byId("steps").focus({ preventScroll: true });
  }

  /** `at` is a step, with the offset of a quote in it, or with a match as `Matches.locate` gives it. */
  show(at, view) {
    if (at.place < 0 || this.at.place < 0) this.markBackground(at);
    Object.assign(this, { at, view });
    this.showToolbar();
    const hit = at.place >= 0 ? at.hit : undefined;
    this.steps.show(this.run, this.views[view], this.matches.pattern, { step: at.step, quote: at.quote, hit });
    this.onMove();
  }

  showToolbar() {
    for (const choice of byId("views").children) {
      const { length } = this.views[choice.dataset.view];
      choice.hidden = !length;
      choice.dataset.count = length.toLocaleString("en");
      choice.setAttribute("aria-pressed", choice.dataset.view === this.view);
    }
    const { pattern, total } = this.matches;
    const position = this.at.match === undefined ? "" : `${(this.at.match + 1).toLocaleString("en")} of `;
    byId("found").textContent = !pattern ? "" : total ? position + count(total, "match", "matches") : "No match";
    byId("previous-match").hidden = byId("next-match").hidden = !total;
  }
}
