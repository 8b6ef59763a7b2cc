// What a session was asked and what a coding run did: the lists beside the steps, and the panes behind them.

const MOST_LISTED = 8;
const WHOLE = { head: 20000, tail: 20000 };

const panesOf = (run) => ["steps", run.files.length && "changes", run.grader && "grader"].filter(Boolean);
const testBadge = (test) => badge(test.tone, test.verdict);

/** For the header of a step that changed files. */
function changeLinks(run, step) {
  if (step === run.patchStep) return [link("", `${run.anchor}/changes`, `the patch: ${count(run.files.length, "file")}`)];
  const changed = run.files.filter((file) => file.steps.includes(step));
  if (!changed.length || run.edits.some((edit) => edit.step === step)) return [];
  const what = changed.length === 1 ? changed[0].path.split("/").at(-1) : count(changed.length, "file");
  return [link("", `${run.anchor}/changes/${run.files.indexOf(changed[0])}`, element("small", "", "changes "), what)];
}

/** The diff that a call makes, for under its step. */
function editBox(run, { step, path, diff }) {
  const file = run.files.findIndex((each) => each.steps.includes(step) && path.endsWith(each.path));
  const name = file < 0 ? element("small", "", path) : link("", `${run.anchor}/changes/${file}`, path);
  const nodes = new Passage(diff, []).nodes({ diff: 1200 });
  return element("div", "edit", name, element("pre", "", ...nodes.slice(diff.startsWith("@@\n") ? 2 : 0)));
}

/** `+3 −1`, where the diff is known. */
function lineCounts({ diff }) {
  const lines = diffLinesIn(diff);
  const counted = (kind) => lines.filter((line) => line.kind === kind).length;
  const sides = [element("span", "good", `+${counted("added")} `), element("span", "bad", `−${counted("removed")}`)];
  return diff && element("span", "line-counts", ...sides);
}

/** A titled list of links. Of a long one, `keep` says which end stays unfolded. */
function contents(title, links, keep, ...notes) {
  if (!links.length && !notes.length) return null;
  const extra = links.length > MOST_LISTED + 1 ? links.length - MOST_LISTED : 0;
  const folded = links.splice(keep === "first" ? MOST_LISTED : 0, extra);
  const label = `${extra} ${keep === "first" ? "more" : "earlier"}`;
  const rest = extra > 0 && element("details", "", element("summary", "", label), ...folded);
  if (rest) rest.open = Boolean(rest.querySelector(".chosen"));
  const listed = keep === "first" ? [...links, rest] : [rest, ...links];
  return element("section", "contents", element("h2", "", title), ...listed, ...notes.map((note) => element("p", "dim", note)));
}

function addContents(article, run) {
  if (article.querySelector(".contents")) return;
  const what = (text, className = "") => Object.assign(element("span", `what ${className}`, text), { title: text });
  const where = (text) => element("span", "where", text);
  const requests = run.requests.map(({ number, start, end, text }) => {
    const className = number === run.request?.number ? "chosen" : "";
    const pins = run.pins.filter((pin) => pin.tone === "bad" && start <= pin.step && pin.step <= end).slice(0, 3);
    const marks = pins.map((pin) => badge(pin.tone, pin.label));
    return link(className, `${run.anchor}/${start}`, where(String(number)), what(text), ...marks, element("small", "", `steps ${start}–${end}`));
  });
  const files = run.files.map((file, i) => link("", `${run.anchor}/changes/${i}`, what(file.path.split("/").slice(-3).join("/"), "path"), lineCounts(file)));
  const tests = run.tests.map((test) => link("", `${run.anchor}/${test.step}`, where(`step ${test.step}`), what(test.text), testBadge(test)));
  const sections = [
    contents("Requests", requests, "first"),
    contents("Files changed", files, "first"),
    contents("Test runs", tests, "last", ...run.testNotes),
  ].filter(Boolean);
  const findings = article.querySelector(".findings");
  const next = findings.querySelector(":scope > :is([data-title=Work], [data-title='Ruled out'], details:not(.task), dl)");
  for (const section of sections) findings.insertBefore(section, next);
  findings.querySelector("[data-title=Work]")?.remove(); // it says the same in words, for a page with no script
}

/** At the file numbered `chosen`. */
function showChanges(run, chosen) {
  const files = run.files.map((file) => {
    const steps = file.steps.slice(-MOST_LISTED).map((step) => link("", `${run.anchor}/${step}`, `step ${step}`));
    const summary = element("summary", "", element("b", "", file.path), lineCounts(file), ...steps);
    const unknown = element("p", "dim", "The log does not show this change as a diff. Its steps show how it was made.");
    const body = file.diff ? element("pre", "", ...new Passage(file.diff, []).nodes(WHOLE)) : unknown;
    return Object.assign(element("details", "", summary, body), { open: true });
  });
  byId("changes").replaceChildren(...files);
  scrollWithin(byId("changes"), files[chosen] ?? files[0], 0);
}

/** At a quote or a match, and otherwise at the end, where a grader gives its verdict. */
function showGrader(run, pattern, { quote, hit }) {
  const box = byId("grader");
  box.replaceChildren(element("pre", "", ...new Passage(run.grader, run.graderMarks, pattern, hit).nodes(WHOLE)));
  const sought = box.querySelector(hit === undefined ? `[data-quotes~="${quote}"]` : ".current") ?? box.querySelector(".evidence");
  if (sought) scrollWithin(box, sought, box.clientHeight * READING_LINE);
  else box.scrollTop = box.scrollHeight;
}

function scrollWithin(box, node, depth) {
  box.scrollTop += node.getBoundingClientRect().top - box.getBoundingClientRect().top - depth;
}
