// A text with its evidence and the search's hits marked, a diff's lines coloured, and its long middle folded.

const FOLD = { head: 700, tail: 200, diff: 12000, margin: 200, least: 300, opening: 30000, hits: 12 };
const MOST_HITS = 1000;
const FILE_HEADER = /^(?:diff --git |\*\*\* (?:Add|Update|Delete) File: )/;

/** The lines of any unified diffs in a text, each with its kind. */
function diffLinesIn(text) {
  if (!/^(?:@@|diff --git |\*\*\* Begin Patch)/m.test(text)) return [];
  const lines = [];
  let isInHunk = false;
  for (const { 0: line, index: start } of text.matchAll(/^.+$/gm)) {
    const end = start + line.length;
    const isNamePair = line.startsWith("--- ") ? text.startsWith("\n+++ ", end) : line.startsWith("+++ ") && !isInHunk;
    let kind;
    if (FILE_HEADER.test(line) || isNamePair) [kind, isInHunk] = ["file", line.startsWith("***")];
    else if (line.startsWith("@@")) [kind, isInHunk] = ["hunk", true];
    else if (isInHunk) [kind, isInHunk] = [{ "+": "added", "-": "removed" }[line[0]], /^[-+ \\]/.test(line)];
    if (kind) lines.push({ start, end, kind });
  }
  return lines;
}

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

/** Evidence and hits may overlap. */
class Passage {
  constructor(text, marks, pattern, currentHit) {
    Object.assign(this, { text, marks, lines: diffLinesIn(text), hits: hitsIn(text, pattern, currentHit) });
  }

  /** The next offset that cuts no word in two, if one is near, and never an emoji or a diff's line. */
  boundary(offset) {
    const at = clamp(offset, 0, this.text.length);
    const lineEnd = at && this.lines.length ? this.text.slice(at, at + 120).indexOf("\n") : -1;
    if (lineEnd >= 0) return at + lineEnd + 1;
    const space = at && this.text.slice(at, at + 40).search(/(?<=\s)\S/);
    if (space > 0) return at + space;
    return (this.text.charCodeAt(at) & 0xfc00) === 0xdc00 ? at + 1 : at;
  }

  /** The head, the tail, what surrounds each mark, and a diff: its start, and the start of every file in it. */
  nodes(sizes) {
    const { head, tail, diff } = { ...FOLD, ...sizes };
    const size = this.text.length;
    const marked = [...this.marks, ...this.hits.filter((hit, i) => i < FOLD.hits || hit.isCurrent)];
    const wanted = marked.map(({ start, end }) => [start - FOLD.margin, end + FOLD.margin]);
    wanted.push([0, head], [size - tail, size]);
    for (const { start, end, kind } of this.lines) {
      if (kind === "file" || end < this.lines[0].start + diff) wanted.push([start - 1, end + FOLD.margin]);
    }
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
      const opened = element("span", "unfolded", ...this.slice(start, stop));
      node.replaceWith(opened, ...(stop < end ? [this.fold(stop, end)] : []));
      opened.tabIndex = -1; // the focus stays where the button was
      opened.focus({ preventScroll: true });
    });
    return node;
  }

  slice(start, end) {
    const nodes = [];
    let at = start;
    for (const line of this.lines.filter((line) => line.end > start && line.start < end)) {
      const [from, to] = [Math.max(line.start, start), Math.min(line.end, end)];
      nodes.push(...this.marked(at, from), element("span", `diff-${line.kind}`, ...this.marked(from, to)));
      at = to;
    }
    return [...nodes, ...this.marked(at, end)];
  }

  marked(start, end) {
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
