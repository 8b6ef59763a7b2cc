// Reading a run's packed data, and the helpers that the page's other scripts share.
// Log text enters the page only as text nodes.

const byId = (id) => document.getElementById(id);
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const count = (n, noun, plural = `${noun}s`) => `${n.toLocaleString("en")} ${n === 1 ? noun : plural}`;
const range = (first, last) => Array.from({ length: last - first + 1 }, (_, i) => first + i);
const isPresent = (child) => child instanceof Node || (typeof child === "string" && child !== "");

function element(name, className, ...children) {
  const node = document.createElement(name);
  if (className) node.className = className;
  node.append(...children.filter(isPresent));
  return node;
}

function button(className, text, action) {
  const node = element("button", className, text);
  node.addEventListener("click", action);
  return node;
}

function link(className, address, ...children) {
  return Object.assign(element("a", className, ...children), { href: `#${address}` });
}

const badge = (tone, text) => element("span", `badge ${tone}`, text);

/** The position of the first entry of a sorted list that is not below `value`. */
function firstFrom(list, value) {
  let [low, high] = [0, list.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (list[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Null for a run that could not be read. */
async function unpack(article) {
  const packed = article.querySelector("script")?.textContent;
  if (!packed) return null;
  const binary = atob(packed);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

const speakerOf = (run, step) => run.speakers[run.speakerOf[step]];
const colourOf = (run, lane) => (lane === run.toolLane ? "lane-tools" : `lane-${lane}`);

/** The sorted step numbers of each view. A guess is no evidence: it is listed only in a run that has none. */
function viewsOf(run) {
  const pins = run.pins.filter((pin) => pin.label !== "?" || !run.marks.length);
  const key = [...run.marks, ...pins].map((one) => one.step).concat(run.ledTo);
  return {
    all: range(0, run.texts.length - 1),
    key: [...new Set(key)].sort((a, b) => a - b),
    errors: run.errors,
    requests: run.requests.map((request) => request.start),
    tests: [...new Set(run.tests.map((test) => test.step))],
    read: (run.read ?? []).flatMap(([first, last]) => range(first, last)),
    matches: [],
  };
}
