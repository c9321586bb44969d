"""The style sheet and the script of the pages of `eval.py explain`.

They are Python strings so that they go wherever the code goes, such as into a coursework handout.
"""

STYLE = r"""
/* For a projector: large type, dark on white, and no meaning carried by colour alone. */
:root { --blue: #0b57a4; --orange: #b34700; --green: #146c2e; --red: #b3001b; }
* { box-sizing: border-box; }
html { scroll-padding-bottom: 6rem; }
body { font: 16px/1.4 system-ui, sans-serif; color: #111; background: #fff; }
body { margin: 0.6rem 1.2rem 10rem; overflow-wrap: anywhere; }
header { display: flex; flex-wrap: wrap; gap: 0 1rem; justify-content: space-between; }
header > p { flex-basis: 100%; }
h1 { font-size: 1.5rem; margin: 0; }
h2 { font-size: 1.25rem; margin: 0.8rem 0 0; border-bottom: 2px solid #111; }
h3 { font-size: 1.1rem; margin: 0.3rem 0 0; }
figure { margin: 0; }
summary { font-weight: 600; cursor: pointer; margin: 0.3rem 0; }
.about { color: #333; margin: 0.25rem 0 0.4rem; }
.warning { border-left: 5px solid var(--red); padding-left: 0.5rem; }
footer { position: fixed; z-index: 9; inset: auto 0 0; padding: 0.4rem 1.2rem; }
footer { font-size: 1.1rem; background: #111; color: #fff; }
/* A long note may grow over the word that is about to be clicked. */
footer { pointer-events: none; }
footer.error { background: var(--red); }
footer.error::after { content: " Esc closes this."; }
footer.pinned::before { content: "Pinned; Esc frees it. "; color: #ffd24d; font-weight: 700; }
main[inert] { opacity: 0.6; }

button, select, textarea, input { font: inherit; max-width: 100%; }
button { padding: 0.15rem 0.6rem; cursor: pointer; }
textarea { display: block; width: 100%; resize: vertical; }
label { display: inline-flex; gap: 0.4rem; align-items: center; max-width: 100%; }
label { white-space: nowrap; }
label > *, header > form { min-width: 0; }
#index { width: 26rem; }
#other { width: 100%; }
.controls { display: flex; flex-wrap: wrap; gap: 0.3rem 0.5rem; margin: 0.4rem 0; }
.controls { align-items: center; }
[aria-pressed] { border: 1px solid #555; border-radius: 1rem; background: #fff; color: #111; }
[aria-pressed="true"] { background: var(--blue); color: #fff; }
[aria-pressed="true"]::before { content: "✓ "; }
.forced { border: 3px solid var(--orange); }

.beside { display: grid; gap: 0.5rem 1.5rem; }
.beside { grid-template-columns: repeat(auto-fit, minmax(min(100%, 22rem), 1fr)); }
.texts { display: grid; grid-auto-flow: column; grid-auto-columns: minmax(0, 1fr); gap: 0 1rem; }
.texts { align-content: start; }
/* Each text starts on the same line as its neighbour, however long the remarks above it are. */
.texts > *, .charts > * { display: grid; grid-row: span 2; grid-template-rows: subgrid; }
.text { margin: 0; padding: 3px; font-size: 1.15rem; line-height: 1.5; }
[data-note] { cursor: pointer; }
.current, :focus-visible { outline: 3px solid #111; }
.current.pinned { outline: 4px double #111; }
ins { background: #b5ecc0; text-decoration: none; }
del { background: #ffdcdc; text-decoration: line-through 1px #b3001b80; }
.copied { color: var(--blue); font-weight: 700; }
.entity { border-bottom: 3px dotted var(--orange); }
.true::after { content: "✓"; color: var(--green); font-weight: 700; }
.false::after { content: "✗"; }
.false { color: #fff; background: var(--red); padding: 0 0.15rem; }
.unknown::after { content: "?"; font-size: 0.8em; vertical-align: super; line-height: 0; }
ins.false { box-shadow: 0 0 0 4px #b5ecc0; }
.unread { font-style: italic; }
.positive::before { content: "▲"; color: var(--green); }
.negative::before { content: "▼"; color: var(--red); }

/* The box score stays beside the text, and scrolls under its own headings. The script fits it to
   the part of its rail that is on the screen, so the rail's size must not depend on it. */
.stage { display: grid; gap: 0 1rem; grid-template-columns: minmax(0, 7fr) minmax(0, 3fr); }
.stage.compared { grid-template-columns: minmax(0, 4fr) minmax(0, 6fr); }
.stage.report { grid-template-columns: minmax(0, 1fr) minmax(0, 3fr); }
.compared .text, .report .text { font-size: 1.05rem; line-height: 1.4; }
.rail { contain: size; min-height: min(var(--rows) * 1.5rem, 85vh); }
.pane { position: sticky; top: 0; max-height: 100%; overflow: auto; background: #fff; }
.pane > div { min-width: min-content; }
table { border-spacing: 0; font-variant-numeric: tabular-nums; margin-bottom: 0.5rem; }
th, td { padding: 0 0.5rem; text-align: left; border-bottom: 1px solid #ccc; }
.box { font-size: clamp(14px, 1.1vw, 22px); line-height: 1.3; width: 100%; }
.box th, .box td { padding: 0 0.1em; text-align: center; white-space: nowrap; }
.box tr > * + * { border-left: 1px solid #ccc; }
.box thead th { position: sticky; z-index: 2; top: 0; background: #e6e6e6; font-weight: 400; }
.box tr > :first-child { position: sticky; z-index: 1; left: 0; width: 11.5em; min-width: 11.5em; }
.box tr > :first-child { text-align: left; white-space: normal; }
.box thead tr > :first-child { z-index: 3; font-weight: 700; }
.box thead .lit { background: #111; color: #fff; }
.box tbody th { font-weight: 400; }
.box tbody th { background: linear-gradient(90deg, #9cc8f5 calc(100% * var(--light, 0)), #fff 0); }
.box [id^="cell"] { --light: 0; background: rgb(255 170 0 / sqrt(var(--light))); }
.box input { width: max(3ch, var(--digits) * 1ch + 0.5ch); max-width: none; padding: 0; }
.box input { border: 0; background: none; text-align: center; outline-offset: -1px; }
.box .chosen { font-weight: 800; }
.edited { box-shadow: inset 0 0 0 3px var(--orange); }
.text .edited { padding: 0.15rem 0.3rem; }

/* Names are text beside the drawing, not in it, so they wrap and never shrink. */
.graph { display: grid; grid-template-columns: 1fr 30% 1fr; grid-auto-rows: 1fr; }
.graph svg { grid-column: 2; width: 100%; height: 100%; contain: size; }
.node { display: flex; gap: 0.3rem; align-items: center; padding: 1px 0; line-height: 1.05; }
.node { background: rgb(156 200 245 / sqrt(var(--light, 0))); grid-column: 3; }
.node.home { grid-column: 1; flex-direction: row-reverse; text-align: right; }
.node.team { font-weight: 700; }
.node::before { content: ""; flex: none; width: 20px; height: 20px; border: 2px solid #111; }
.node::before { border-radius: 50%; }
.node::before { background: radial-gradient(closest-side, var(--orange) var(--gate), #fff 0); }
.edge { fill: none; stroke: var(--blue); vector-effect: non-scaling-stroke; }
.edge { stroke-width: calc(0.8px + 16px * var(--light, 0)); }
.edge { opacity: calc(0.2 + 20 * var(--light, 0)); }
.ranking span { display: inline-block; }
.ranking { margin: 0.3rem 0; border-bottom: 1px solid #ccc; }

.charts { display: grid; gap: 0.3rem 1.5rem; }
.charts { grid-template-columns: repeat(auto-fill, minmax(min(100%, 330px), 1fr)); }
.charts svg { width: 330px; max-width: 100%; }
svg { font-size: 15px; overflow: visible; }
.axis { fill: none; stroke: #555; }
.train, .prior { stroke: var(--orange); fill: #fff; stroke-width: 2.5; }
.valid, .posterior { stroke: var(--blue); fill: var(--blue); stroke-width: 2.5; }
polyline.train { stroke-dasharray: 7 5; }
polyline.train, polyline.valid { fill: none; }
.topics tbody th, .latent tbody th { font-weight: 400; }
.topics td, .topics thead th, .latent td { overflow-wrap: normal; }
.latent { width: 100%; max-width: 60rem; }
.latent tr > :nth-child(2) { width: 55%; text-align: center; }
.latent svg { display: block; width: 100%; height: 26px; }

@media (max-width: 60rem) {
  body { margin-inline: 0.7rem; }
  h1 { font-size: 1.25rem; }
  footer { font-size: 15px; padding-inline: 0.7rem; }
  .text { font-size: 1rem; }
  .stage { display: block; }
  .rail { position: sticky; z-index: 4; top: 0; min-height: 0; height: 36vh; background: #fff; }
  .rail { border-bottom: 2px solid #111; }
  .rail + * :is([data-note], textarea, button) { scroll-margin-top: 38vh; }
  .box tr > :first-child { width: 8em; min-width: 8em; }
  .texts { grid-auto-flow: row; gap: 0 0.6rem; }
  .texts:has(.before) { grid-template-columns: repeat(2, minmax(0, 1fr)); }
  .texts > .control { grid-column: 1 / -1; }
  .graph { font-size: 15px; grid-template-columns: 1fr 24% 1fr; }
  .latent tr > :nth-child(2) { width: 42%; }
  meter { width: 3rem; }
  th, td { padding: 0 0.25rem; }
}
"""

SCRIPT = r"""
"use strict";
const footer = document.getElementById("note");
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
let current = null; // the element whose note is shown
let pinned = null; // While one is pinned, the pointer can leave it without putting out its lights.

function say(text, kind = "") {
  footer.textContent = text;
  footer.className = kind;
}

// ---- An element with data-note shows that note, and sets --light on those in its data-lights.

function light(source, on) {
  const lights = Object.entries(JSON.parse(source.dataset.lights));
  source.classList.toggle("current", on);
  source.classList.toggle("pinned", on && source === pinned);
  for (const [id, weight] of lights) {
    document.getElementById(id)?.style.setProperty("--light", on ? weight : 0);
  }
  // The brightest cell is shown. A claim about a whole row lights only the row's heading.
  lights.sort((a, b) => b[1] - a[1]);
  const first = (prefix) => lights.find(([id]) => id.startsWith(prefix))?.[0];
  const cell = document.getElementById(first("cell") ?? first("row"))?.closest("td, th");
  if (cell) headingOf(cell).classList.toggle("lit", on);
  if (cell && on) reveal(cell);
}

function show(source) {
  if (current) light(current, false);
  current = source;
  // The note comes first, because its height decides how much room the box score has.
  say(source ? source.dataset.note : footer.dataset.hint, pinned ? "pinned" : "");
  if (source) light(source, true);
}

function pin(source) {
  pinned = source === pinned ? null : source;
  show(source);
  if (!source) return;
  // A word at the edge of the screen leaves too little of the box score in sight.
  const pane = source.closest(".stage")?.querySelector(".pane");
  const cramped = pane && pane.getBoundingClientRect().bottom > footer.offsetTop + 1;
  source.scrollIntoView({ block: cramped ? "center" : "nearest" });
  show(source);
}

const headingOf = (cell) => cell.closest("table").rows[0].cells[cell.cellIndex];

function fitPane() {
  document.documentElement.style.scrollPaddingBottom = `${footer.offsetHeight + 8}px`;
  const pane = document.querySelector(".pane");
  if (!pane) return;
  const rail = pane.parentElement.getBoundingClientRect();
  const room = Math.min(rail.bottom, footer.offsetTop) - Math.max(rail.top, 0);
  pane.style.maxHeight = `${Math.max(room, 100)}px`;
}

// Only the pane scrolls. If the window did, the word would slide from under the pointer.
function reveal(cell) {
  fitPane();
  const pane = cell.closest(".pane");
  const frame = pane.getBoundingClientRect();
  const place = cell.getBoundingClientRect();
  const top = frame.top + headingOf(cell).offsetHeight;
  const bottom = frame.top + pane.clientHeight;
  if (place.top < top || place.bottom > bottom) {
    pane.scrollTop += (place.top + place.bottom - top - bottom) / 2;
  }
  const left = frame.left + cell.parentElement.cells[0].offsetWidth;
  const right = frame.left + pane.clientWidth;
  if (cell.cellIndex && (place.left < left || place.right > right)) {
    pane.scrollLeft += (place.left + place.right - left - right) / 2;
  }
}

// Unlike mouseover, this does not fire when the keyboard scrolls a word under a resting pointer.
document.addEventListener("pointermove", (event) => {
  const source = event.target.closest?.("[data-note]");
  const busy = pinned || footer.className === "error";
  if (source && source !== current && !busy) show(source);
});
document.addEventListener("click", (event) => {
  const source = event.target.closest("[data-note]");
  if (source) pin(source);
});
document.addEventListener("focusin", ({ target }) => {
  if (target.matches(".box input")) {
    target.select();
    reveal(target.parentElement);
  }
  // A click also gives the focus, but has its own listener.
  if (target.matches("[data-note]:focus-visible")) visit(target);
});
addEventListener("scroll", fitPane);
addEventListener("resize", fitPane);

// ---- The keyboard. Each .keys panel is one Tab stop, and so is the box score.

const stopsIn = (panel) => all("[data-note], .box input", panel);

function visit(source) {
  pinned &&= source;
  show(source);
  source.scrollIntoView({ block: "nearest" });
  // The scroll may have moved the box score.
  show(source);
}

function destination(items, from, key) {
  const at = items.indexOf(from);
  const column = (input) => input.name.split("-")[2];
  const inBox = from.matches("input");
  const alike = (item) => (inBox ? column(item) === column(from) : item.matches(".number"));
  return {
    ArrowRight: items[at + 1],
    ArrowLeft: items[at - 1],
    ArrowDown: items.slice(at + 1).find(alike),
    ArrowUp: items.slice(0, at).findLast(alike),
    Home: items[0],
    End: items.at(-1),
  }[key];
}

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (key === "Escape") pin(null);
  if (key === "Enter" && target.matches("[data-note]")) pin(target);
  const panel = target.closest(".keys");
  if (!panel || event.altKey || event.ctrlKey || event.metaKey) return;
  const items = stopsIn(panel);
  const next = items.includes(target) && destination(items, target, key);
  if (!next) return;
  event.preventDefault();
  items.forEach((item) => (item.tabIndex = item === next ? 0 : -1));
  next.focus();
  if (next.matches("[data-note]")) visit(next);
});

function start() {
  for (const panel of all(".keys")) stopsIn(panel)[0]?.setAttribute("tabindex", 0);
  fitPane();
}
start();

// ---- A served page sends its form, and takes the answer's content in place of its own.

function replaceContent(page) {
  const scrolled = document.querySelector(".pane")?.scrollTop ?? 0;
  const height = scrollY;
  current = pinned = null;
  document.querySelector("main").replaceWith(page.querySelector("main"));
  document.title = page.title;
  say(page.getElementById("note").textContent);
  scrollTo(0, height);
  document.querySelector(".result")?.scrollIntoView();
  start();
  document.querySelector(".pane")?.scrollTo(0, scrolled);
}

document.addEventListener("submit", async (event) => {
  event.preventDefault();
  const body = new URLSearchParams(new FormData(event.target, event.submitter));
  const focused = document.activeElement.id;
  const main = document.querySelector("main");
  // Whatever was typed while waiting would be lost with the old content.
  main.inert = true;
  say("Writing…");
  try {
    const response = await fetch("/", { method: "POST", body });
    const text = await response.text();
    if (response.ok) replaceContent(new DOMParser().parseFromString(text, "text/html"));
    else say(`Not done: ${text}.`, "error");
  } catch {
    say("The server does not answer. Start eval.py explain --serve again.", "error");
  }
  main.inert = false;
  document.getElementById(focused)?.focus({ preventScroll: true });
});
document.addEventListener("change", ({ target }) => {
  if (target.matches("select")) target.form.requestSubmit();
});
document.addEventListener("input", ({ target }) => {
  if (!target.matches(".box input")) return;
  target.parentElement.classList.add("edited");
  say("Press Enter to write again.");
});
"""
