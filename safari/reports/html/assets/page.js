// The address, the theme and the keyboard.
// The address, #run-N/STEP/QUOTE?list=KEY&search=TEXT&find=TEXT&match=N&view=NAME, holds all that a reload needs.
// In the place of STEP/QUOTE it may have grader/QUOTE or changes/FILE.

const ADDRESS = /^(?:#(?:run-(\d+)(?:\/(?:(\d+)|(grader|changes))(?:\/(\d+))?)?)?(?:\?(.*))?)?$/;
const THEME_KEY = "safari-theme";

const runList = new RunList(saveAddress, showPager);
const runPage = new RunPage(saveAddress);
let openRow;
let isKeyHeld = false;

function addressOf(path, options) {
  const query = String(new URLSearchParams(Object.entries({ ...runList.choice, ...options }).filter(([, value]) => value)));
  return `#${path}${query && "?"}${query}`;
}

/** Moves within a page add nothing to the history. A held key waits, as browsers limit how often this is done. */
function saveAddress() {
  if (isKeyHeld || (openRow && !runPage.run)) return;
  const address = openRow ? addressOf(runPage.path, runPage.options) : addressOf("");
  if (address !== (location.hash || "#")) history.replaceState(null, "", address);
}

/** To `run-N/STEP`, or with "" to the overview. The search comes along, and the list unless the link names one. */
function navigate(link) {
  const [path, query] = link.split("?");
  const anchor = path.split("/")[0];
  const isSameRun = runPage.run?.anchor === anchor;
  const options = isSameRun ? { ...runPage.options, match: null } : { find: runList.searchIn(anchor) };
  if (!isSameRun && !path && !openRow) return;
  history.replaceState({ scroll: scrollY }, ""); // Back returns to what was on screen
  history.pushState(null, "", addressOf(path, { ...options, ...Object.fromEntries(new URLSearchParams(query)) }));
  route();
}

async function route() {
  const [isAddress, number, step, pane, quote, query] = location.hash.match(ADDRESS)?.with(0, true) ?? [];
  const options = Object.fromEntries(new URLSearchParams(query));
  const scroll = history.state?.scroll;
  const isAlone = runList.rows.length === 1 && "skipIfAlone" in byId("overview").dataset;
  const named = runList.rows.find((row) => row.dataset.run === number);
  const left = openRow;
  openRow = isAlone ? runList.rows[0] : named;
  const article = openRow && byId(`run-${openRow.dataset.run}`);
  byId("lost").hidden = Boolean(isAddress && (named || !number));
  byId("lost").textContent = `This page has no run at the address ${location.hash}.`;
  if (openRow !== left) document.querySelector("article.open-run")?.classList.remove("open-run");
  byId("overview").hidden = Boolean(article);
  byId("pager").hidden = !article || isAlone;
  runList.choose(options);
  if (!article) {
    runPage.close();
    left?.querySelector("a").focus({ preventScroll: scroll !== undefined });
  } else {
    article.classList.add("open-run");
    if (openRow !== left) {
      article.querySelector("h1").focus({ preventScroll: true });
      scrollTo(0, 0);
    }
    showPager();
    const opensAt = JSON.parse(article.dataset.opensAt);
    const place = { step: step && Number(step), pane, quote: quote && Number(quote) };
    await runPage.open(article, { ...options, ...place, first: opensAt[runList.choice.list] ?? opensAt.headline });
  }
  if (scroll !== undefined) scrollTo(0, scroll);
}

function showPager() {
  const { listed } = runList;
  byId("position").textContent = listed.includes(openRow) ? `${listed.indexOf(openRow) + 1} of ${listed.length}` : "";
  byId("previous-run").disabled = !runList.beside(openRow, -1);
  byId("next-run").disabled = !runList.beside(openRow, 1);
}

function turn(direction) {
  const row = runList.beside(openRow, direction);
  if (row) navigate(`run-${row.dataset.run}`);
}

function advance(direction) {
  if (runPage.run) runPage.move(runPage.view, direction);
  else if (!openRow) runList.beside(document.activeElement.closest("li"), direction)?.querySelector("a").focus();
}

/** In a sandboxed frame, as on some CI servers, any use of storage throws. */
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

function takeStoredTheme() {
  document.documentElement.dataset.theme = withStorage((storage) => storage.getItem(THEME_KEY)) ?? "";
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
  withStorage((storage) => storage.setItem(THEME_KEY, dataset.theme));
}

const KEYS = {
  "/": () => byId(openRow ? "find" : "find-runs").select(),
  n: () => runPage.run && runPage.nextMatch(1),
  N: () => runPage.run && runPage.nextMatch(-1),
  e: () => runPage.run && runPage.move("key", 1),
  E: () => runPage.run && runPage.move("key", -1),
  j: () => advance(1),
  k: () => advance(-1),
  g: () => byId("go").focus(),
  p: () => runPage.run && runPage.nextPane(),
  "]": () => turn(1),
  "[": () => turn(-1),
  u: () => navigate(""),
  t: switchTheme,
  "?": () => byId("keys").showModal(),
};

addEventListener("keydown", (event) => (isKeyHeld = event.repeat), { capture: true });
for (const release of ["keyup", "blur"]) {
  addEventListener(release, () => {
    if (!isKeyHeld) return;
    isKeyHeld = false;
    saveAddress();
  });
}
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
  const link = event.target.closest("a[href]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  navigate(link.getAttribute("href").slice(1));
});
addEventListener("popstate", route);
addEventListener("storage", takeStoredTheme);
byId("previous-run").addEventListener("click", () => turn(-1));
byId("next-run").addEventListener("click", () => turn(1));
byId("theme").addEventListener("click", switchTheme);
byId("show-keys").addEventListener("click", KEYS["?"]);
byId("close-keys").addEventListener("click", () => byId("keys").close());
history.scrollRestoration = "manual";
takeStoredTheme();
route();
