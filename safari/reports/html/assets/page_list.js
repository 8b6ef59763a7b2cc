// The overview's list of runs, narrowed by a status or a cause, and by a search.

class RunList {
  constructor(onChoice, onListed) {
    this.onListed = onListed;
    this.rows = [...byId("runs").children];
    this.filters = [...document.querySelectorAll("[data-filter]")];
    this.choice = { list: "", search: "" };
    this.searches = 0;
    this.foundIn = new Set(); // the runs whose text, and not only their name, has the search
    const change = (changes) => {
      this.choose({ ...this.choice, ...changes });
      onChoice();
    };
    for (const filter of this.filters) {
      const key = filter.dataset.filter;
      filter.addEventListener("click", () => {
        change({ list: key === this.choice.list ? "" : key });
        if (this.choice.list) byId("list-head").scrollIntoView({ block: "nearest" });
      });
    }
    byId("list-all").addEventListener("click", () => change({ list: "", search: "" }));
    byId("find-runs").addEventListener("input", ({ target }) => change({ search: target.value }));
  }

  get listed() {
    return this.rows.filter((row) => !row.hidden);
  }

  /** What to look for in the run with this anchor, when it is opened from the list. */
  searchIn(anchor) {
    return this.foundIn.has(anchor) ? this.choice.search : "";
  }

  /** `list` is the key of a status or a cause. */
  choose({ list = "", search = "" }) {
    if (list === this.choice.list && search === this.choice.search) return;
    this.choice = { list, search };
    if (byId("find-runs").value !== search) byId("find-runs").value = search;
    for (const filter of this.filters) {
      const isChosen = filter.dataset.filter === list;
      filter.setAttribute("aria-pressed", isChosen);
      if (isChosen) filter.closest("details")?.setAttribute("open", "");
    }
    this.refresh();
  }

  /** Runs are unpacked one at a time and let go, and a newer search ends this one. */
  async refresh() {
    const search = ++this.searches;
    const { list } = this.choice;
    const pattern = patternOf(this.choice.search);
    const chosen = this.rows.filter((row) => !list || row.dataset.keys.split(" ").includes(list));
    this.foundIn.clear();
    const hits = new Map(pattern ? [] : chosen.map((row) => [row, ""]));
    for (const [done, row] of pattern ? chosen.entries() : []) {
      if (done % 50 === 0) byId("listed").textContent = `Searching… ${done} of ${chosen.length}`;
      const run = await unpack(byId(`run-${row.dataset.run}`));
      if (search !== this.searches) return;
      const places = run ? new Matches(run, pattern).describe() : [];
      if (places.length) this.foundIn.add(`run-${row.dataset.run}`);
      if (countIn(row.querySelector(".name").title, pattern)) places.unshift("its name");
      if (places.length) hits.set(row, `Found in ${new Intl.ListFormat("en-GB").format(places)}`);
    }
    for (const row of this.rows) {
      row.hidden = !hits.has(row);
      row.querySelector(".hits").textContent = hits.get(row) ?? "";
    }
    const isNarrowed = Boolean(pattern || list);
    byId("listed").textContent = isNarrowed ? `${hits.size} of ${count(this.rows.length, "run")}` : "";
    byId("list-all").hidden = !isNarrowed;
    this.onListed();
  }

  /** The listed row next to `row`, or the first. */
  beside(row, direction) {
    const { listed } = this;
    return listed[listed.includes(row) ? listed.indexOf(row) + direction : 0];
  }
}
