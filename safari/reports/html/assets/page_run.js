// One run's page: its timeline, steps, other panes and search. They exist once, and move to the article in view.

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
    for (const tab of byId("panes").children) {
      tab.addEventListener("click", () => this.choosePane(tab.dataset.pane));
    }
    byId("find").addEventListener("input", () => {
      this.search();
      const { place, step, pane } = this.at;
      if (this.matches.total) this.goToMatch(this.matches.from(pane === "grader" ? GRADER : (place ?? step ?? TASK)));
      else this.go({ step, pane });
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
    return [this.run.anchor, this.at.pane ?? this.at.step, this.at.quote].filter((part) => part !== undefined).join("/");
  }

  get options() {
    const { match } = this.at;
    return { find: byId("find").value, match: match !== undefined && match + 1, view: this.view !== "all" && this.view };
  }

  /**
   * `address` has a step or a pane, a quote and the options. It may have been typed, so any may be out of range.
   * Without a step, the run opens at `first`, which is a step or "grader".
   */
  async open(article, address) {
    this.address = address; // a later one may replace it while the run is unpacked
    if (article !== this.article) await this.load(article);
    if (!this.run || article !== this.article) return;
    const { step, pane, quote, first, find = "", match, view } = this.address;
    byId("find").value = find;
    this.search();
    this.view = Object.hasOwn(this.views, view) && this.views[view].length ? view : "all";
    const number = Number.parseInt(match ?? (step === undefined && !pane && 1), 10) - 1;
    const place = number >= 0 && number < this.matches.total ? this.matches.locate(number).place : undefined;
    const firstStep = first === "grader" ? undefined : first;
    const opening = this.at.step ?? firstStep ?? this.run.pins[0]?.step ?? this.views.key[0] ?? this.run.request?.start;
    const isAboutGrader = this.run.graderMarks.length && (first === "grader" || opening === undefined);
    this.at = { step: step ?? (pane && opening) };
    if (place < 0 || (place >= 0 && place === (step ?? place))) this.goToMatch(number);
    else if (step !== undefined) this.go({ step, quote });
    else if (panesOf(this.run).includes(pane)) this.go({ step: opening, pane, quote });
    else if (isAboutGrader) this.show({ step: opening, pane: "grader" }, "all");
    else this.show({ step: firstStep ?? opening }, "all");
  }

  async load(article) {
    this.close();
    this.article = article;
    const run = await unpack(article);
    if (!run || article !== this.article) return;
    Object.assign(this, { run: { ...run, anchor: article.id }, views: viewsOf(run), view: "all", at: {} });
    this.addBackground();
    addContents(article, this.run);
    article.querySelector("header").after(byId("timeline"));
    article.append(byId("log"));
    byId("log").hidden = !run.texts.length && !run.grader;
    byId("views").querySelector("[data-view=key]").textContent = run.marks.length ? "Evidence" : "Pinned";
    byId("timeline").hidden = !run.hasTimeline;
    if (run.hasTimeline) this.timeline.open(this.run, this.views);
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
    if (this.run.hasTimeline) this.timeline.draw();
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
    const pane = place === GRADER ? "grader" : undefined;
    this.go({ step: place < 0 ? this.at.step : place, pane, match, place, hit });
  }

  nextMatch(direction) {
    const { matches, at } = this;
    if (!matches.total) return;
    if (at.match !== undefined) this.goToMatch(at.match + direction);
    else this.goToMatch(matches.from(Math.ceil(this.readingStep() ?? GRADER)) - (direction > 0 ? 0 : 1));
  }

  readingStep() {
    return this.at.pane || !this.views.all.length ? this.at.step : this.steps.readingStep();
  }

  choosePane(name) {
    this.go({ step: this.at.step, pane: name === "steps" ? undefined : name });
  }

  nextPane() {
    const panes = panesOf(this.run);
    this.choosePane(panes[(panes.indexOf(this.at.pane ?? "steps") + 1) % panes.length]);
  }

  /** To the next or previous step of a view, from where the reader is. All but the whole run wrap around. */
  move(name, direction) {
    const list = this.views[name];
    if (!list.length) return;
    const from = this.readingStep() ?? -1;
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
    const step = at.step === undefined || !this.views.all.length ? undefined : clamp(at.step, 0, this.run.texts.length - 1);
    this.show({ ...at, step }, this.views[view].includes(step) ? view : "all");
    const isBackground = at.place < 0 && !at.pane;
    const target = isBackground ? this.article.querySelector(".background .current") : byId("log");
    target.scrollIntoView({ block: isBackground ? "center" : "nearest" });
    if (!document.activeElement.closest(".toolbar, #panes, nav")) byId(at.pane ?? "steps").focus({ preventScroll: true });
  }

  /** `at` is a step or a pane, with the offset of a quote in it, or with a match as `Matches.locate` gives it. */
  show(at, view) {
    if (at.place < 0 || this.at.place < 0) this.markBackground(at);
    Object.assign(this, { at, view });
    this.showToolbar();
    const hit = at.place >= 0 ? at.hit : undefined;
    const { pattern } = this.matches;
    if (at.pane === "grader") showGrader(this.run, pattern, at);
    else if (at.pane === "changes") showChanges(this.run, at.quote);
    else this.steps.show(this.run, this.views[view], pattern, { step: at.step, quote: at.quote, hit });
    if (at.pane) this.timeline.showVisible(0, -1);
    this.onMove();
  }

  showToolbar() {
    const [panes, shown] = [panesOf(this.run), this.at.pane ?? "steps"];
    byId("panes").hidden = panes.length === 1;
    byId("views").hidden = byId("go").hidden = shown !== "steps";
    for (const tab of byId("panes").children) {
      tab.hidden = !panes.includes(tab.dataset.pane);
      tab.setAttribute("aria-pressed", tab.dataset.pane === shown);
      byId(tab.dataset.pane).hidden = tab.dataset.pane !== shown;
    }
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
