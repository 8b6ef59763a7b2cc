// One run's page: its timeline, steps and search. They exist once, and move to the article in view.

class RunPage {
  constructor() {
    this.timeline = new Timeline((step) => this.go(step));
    this.steps = new StepList(
      (first, last) => this.timeline.showVisible(first, last),
      (step) => this.show("all", step),
    );
    for (const choice of byId("views").children) {
      choice.addEventListener("click", () => this.show(choice.dataset.view, this.step));
    }
    byId("find").addEventListener("input", () => {
      this.search();
      const { matches } = this.views;
      this.go(matches[firstFrom(matches, this.step ?? 0)] ?? matches[0] ?? this.step);
    });
    byId("find").addEventListener("keydown", (event) => {
      if (event.key === "Enter") this.move("matches", event.shiftKey ? -1 : 1);
    });
    byId("steps").addEventListener("keydown", (event) => {
      if (event.key !== "Home" && event.key !== "End") return;
      event.preventDefault(); // the browser knows only the rows that are in the document
      this.go(this.views[this.view].at(event.key === "Home" ? 0 : -1));
    });
    byId("go").addEventListener("keydown", ({ key, target }) => {
      const step = Number.parseInt(target.value.replaceAll(",", ""), 10);
      if (key !== "Enter" || Number.isNaN(step)) return;
      target.value = "";
      this.go(step);
      byId("steps").focus();
    });
  }

  async open(article, query, step, quote) {
    this.target = [step, quote];
    if (article === this.article) {
      if (this.run && step !== undefined) this.go(step, quote);
      if (this.run) byId("log").scrollIntoView({ block: "nearest" });
      return;
    }
    this.close();
    this.article = article;
    const run = await unpack(article);
    if (!run || article !== this.article) return;
    Object.assign(this, { run: { ...run, anchor: article.id }, views: viewsOf(run), view: "all" });
    this.addBackground();
    article.querySelector("header").after(byId("timeline"));
    article.append(byId("log"));
    byId("log").hidden = false;
    byId("timeline").hidden = !run.risks;
    if (run.risks) this.timeline.open(run, this.views);
    byId("find").value = query;
    this.search();
    const [wanted, at] = this.target;
    this.go(wanted ?? this.views.matches[0] ?? run.pins[0]?.step ?? this.views.key[0], at);
  }

  close() {
    this.article = this.run = this.timeline.run = null;
    byId("timeline").hidden = byId("log").hidden = true;
  }

  addBackground() {
    if (this.article.querySelector(".background")) return;
    const folded = (title, text) => {
      const summary = element("summary", "", title, element("span", "", text.slice(0, 200)));
      const body = element("pre", "", ...new Passage(text, [], null).nodes());
      return element("details", `background ${title.toLowerCase()}`, summary, body);
    };
    const { task, instructions } = this.run;
    const findings = this.article.querySelector(".findings");
    if (task.trim()) findings.prepend(folded("Task", task));
    if (instructions.trim()) findings.append(folded("Instructions", instructions));
  }

  search() {
    this.pattern = patternOf(byId("find").value);
    this.views.matches = this.pattern ? stepsMatching(this.run, this.pattern) : [];
    if (this.run.risks) this.timeline.draw();
  }

  /** To a step, in the present view if that has it. */
  go(wanted, quote) {
    const step = wanted === undefined ? undefined : clamp(wanted, 0, this.run.texts.length - 1);
    this.show(this.views[this.view].includes(step) ? this.view : "all", step, quote);
  }

  /** To the next or previous step of a list. Matches and evidence wrap around. */
  move(name, direction) {
    const list = this.views[name];
    if (!list.length) return;
    const position = direction > 0 ? firstFrom(list, (this.step ?? -1) + 1) : firstFrom(list, this.step ?? 0) - 1;
    this.go(name === "all" ? list[clamp(position, 0, list.length - 1)] : list.at(position % list.length));
  }

  show(view, wanted, quote) {
    const list = this.views[view];
    const step = view === "all" ? wanted : (list[firstFrom(list, wanted ?? 0)] ?? list.at(-1));
    Object.assign(this, { view, step });
    for (const choice of byId("views").children) {
      const { length } = this.views[choice.dataset.view];
      choice.hidden = !length;
      choice.dataset.count = length.toLocaleString("en");
      choice.setAttribute("aria-pressed", choice.dataset.view === view);
    }
    const { matches } = this.views;
    const place = matches.includes(step) ? `${(matches.indexOf(step) + 1).toLocaleString("en")} of ` : "";
    const found = matches.length ? place + count(matches.length, "step") : "No match";
    byId("found").textContent = this.pattern ? found : "";
    this.steps.show(this.run, list, this.pattern, step, quote);
  }
}
