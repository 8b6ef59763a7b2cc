// The list of runs, the address (#run-N/STEP/OFFSET) and the keyboard.

class RunList {
  constructor() {
    this.rows = [...byId("runs").children];
    this.filters = [...document.querySelectorAll("[data-filter]")];
    this.searches = 0;
    for (const filter of this.filters) {
      filter.addEventListener("click", () => this.choose(filter === this.filter ? null : filter));
    }
    byId("list-all").addEventListener("click", () => {
      byId("find-runs").value = "";
      this.choose(null);
    });
    byId("find-runs").addEventListener("input", () => this.refresh());
  }

  get listed() {
    return this.rows.filter((row) => !row.hidden);
  }

  choose(filter) {
    this.filter = filter;
    for (const one of this.filters) one.setAttribute("aria-pressed", one === filter);
    this.refresh();
  }

  /** Runs are unpacked one at a time and let go, and a newer search ends this one. */
  async refresh() {
    const search = ++this.searches;
    const pattern = patternOf(byId("find-runs").value);
    const isChosen = (row) => !this.filter || row.dataset.keys.split(" ").includes(this.filter.dataset.filter);
    const chosen = this.rows.filter(isChosen);
    const hits = new Map(pattern ? [] : chosen.map((row) => [row, ""]));
    for (const [done, row] of pattern ? chosen.entries() : []) {
      if (done % 50 === 0) byId("listed").textContent = `Searching… ${done} of ${chosen.length}`;
      const article = byId(`run-${row.dataset.run}`);
      const run = await unpack(article);
      if (search !== this.searches) return;
      const steps = run ? stepsMatching(run, pattern).length : 0;
      const parts = [...article.querySelectorAll(":scope > header, .findings")];
      if (steps) hits.set(row, `Found in ${count(steps, "step")}`);
      else if (parts.some((part) => part.textContent.search(pattern) >= 0)) hits.set(row, "");
    }
    for (const row of this.rows) {
      row.hidden = !hits.has(row);
      row.querySelector(".hits").textContent = hits.get(row) ?? "";
    }
    const isNarrowed = Boolean(pattern || this.filter);
    byId("listed").textContent = isNarrowed ? `${hits.size} of ${count(this.rows.length, "run")}` : "";
    byId("list-all").hidden = !isNarrowed;
  }

  /** The listed row next to `row`, or the first. */
  beside(row, direction) {
    const { listed } = this;
    return listed[listed.includes(row) ? listed.indexOf(row) + direction : 0];
  }
}

const runList = new RunList();
const runPage = new RunPage();
let openRow;

function route() {
  const [, number, ...place] = location.hash.match(/^#run-(\d+)(?:\/(\d+))?(?:\/(\d+))?$/) ?? [];
  const isAlone = runList.rows.length === 1;
  const left = openRow;
  openRow = isAlone ? runList.rows[0] : runList.rows.find((row) => row.dataset.run === number);
  const article = openRow && byId(`run-${openRow.dataset.run}`);
  if (openRow !== left) document.querySelector("article.open-run")?.classList.remove("open-run");
  byId("overview").hidden = Boolean(article);
  byId("pager").hidden = !article || isAlone;
  if (!article) {
    runPage.close();
    left?.querySelector("a").focus();
    return;
  }
  article.classList.add("open-run");
  if (openRow !== left) article.querySelector("h1").focus();
  const { listed } = runList;
  byId("position").textContent = listed.includes(openRow) ? `${listed.indexOf(openRow) + 1} of ${listed.length}` : "";
  byId("previous-run").disabled = !runList.beside(openRow, -1);
  byId("next-run").disabled = !runList.beside(openRow, 1);
  runPage.open(article, byId("find-runs").value, ...place.map((part) => part && Number(part)));
}

function turn(direction) {
  const row = runList.beside(openRow, direction);
  if (row) location.hash = `run-${row.dataset.run}`;
}

function advance(direction) {
  if (runPage.run) runPage.move(runPage.view, direction);
  else if (!openRow) runList.beside(document.activeElement.closest("li"), direction)?.querySelector("a").focus();
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
}

const KEYS = {
  "/": () => byId(openRow ? "find" : "find-runs").select(),
  n: () => runPage.run && runPage.move("matches", 1),
  N: () => runPage.run && runPage.move("matches", -1),
  e: () => runPage.run && runPage.move("key", 1),
  E: () => runPage.run && runPage.move("key", -1),
  j: () => advance(1),
  k: () => advance(-1),
  g: () => byId("go").focus(),
  "]": () => turn(1),
  "[": () => turn(-1),
  u: () => (location.hash = ""),
  t: switchTheme,
  "?": () => byId("keys").showModal(),
};

addEventListener("keydown", (event) => {
  const isCommand = event.metaKey || ((event.ctrlKey || event.altKey) && /^[a-z]$/i.test(event.key));
  if (isCommand || byId("keys").open) return;
  if (event.target.matches("input")) {
    if (event.key !== "Escape") return;
    event.preventDefault(); // leave the field, and keep the search
    event.target.blur();
  } else if (Object.hasOwn(KEYS, event.key)) {
    event.preventDefault();
    KEYS[event.key]();
  }
});
addEventListener("click", (event) => {
  // A link to the present address fires no hashchange, though the reader may have scrolled away.
  if (event.target.closest("a")?.href === location.href) route();
});
addEventListener("hashchange", route);
byId("previous-run").addEventListener("click", () => turn(-1));
byId("next-run").addEventListener("click", () => turn(1));
byId("theme").addEventListener("click", switchTheme);
byId("show-keys").addEventListener("click", KEYS["?"]);
byId("close-keys").addEventListener("click", () => byId("keys").close());
route();
