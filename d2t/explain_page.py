"""Building the self-contained HTML page of `eval.py explain`.

Elements are made with ElementTree, which escapes every text and attribute, so nothing from a
user's file can become markup. The style sheet and the one script are at the end.
"""

import base64
import hashlib
import json
from collections.abc import Iterable, Mapping
from xml.etree.ElementTree import Element, tostring

Child = Element | str | Iterable["Child"] | None


def tag(name: str, /, *children: Child, **attributes: object) -> Element:
    """An element. In an attribute's name, _ stands for -, and a final one is dropped: class_."""
    named = {
        k.rstrip("_").replace("_", "-"): str(v) for k, v in attributes.items() if v is not None
    }
    element = Element(name, named)

    def add(child: Child) -> None:
        if isinstance(child, Element):
            element.append(child)
        elif isinstance(child, str) and len(element):
            element[-1].tail = (element[-1].tail or "") + child
        elif isinstance(child, str):
            element.text = (element.text or "") + child
        elif child is not None:
            for each in child:
                add(each)

    add(children)
    return element


def pointable(element: Element, note: str, lights: Mapping[str, float] | None = None) -> Element:
    """When pointed at or focused, it shows `note`, and lights elements by id, from 0 to 1."""
    visible = {name: round(weight, 3) for name, weight in (lights or {}).items() if weight > 0.005}
    element.attrib |= {"tabindex": "-1", "data-note": note, "data-lights": json.dumps(visible)}
    return element


def section(title: str, about: str, *content: Child) -> Element:
    return tag("section", tag("h2", title), tag("p", about, class_="about"), content)


def table(header: Iterable[Child], rows: Iterable[Iterable[Child]]) -> Element:
    """A plain table, whose first column names its rows."""
    head = tag("tr", (tag("th", cell, scope="col") for cell in header))
    body = (tag("tr", (tag("td" if i else "th", c) for i, c in enumerate(row))) for row in rows)
    return tag("table", tag("thead", head), tag("tbody", body))


def chart(title: str, lines: Mapping[str, list[tuple[float, float]]]) -> Element:
    """A line chart. Each line's name is also its CSS class."""
    xs, ys = zip(*(point for points in lines.values() for point in points), strict=True)

    def place(x: float, y: float) -> tuple[float, float]:
        across = (x - min(xs)) / ((max(xs) - min(xs)) or 1)
        up = (y - min(ys)) / ((max(ys) - min(ys)) or 1)
        return round(64 + 220 * across, 1), round(130 - 116 * up, 1)

    parts = [tag("path", d="M58 8V136H292", class_="axis")]
    for y in {min(ys), max(ys)}:
        parts.append(tag("text", f"{y:.4g}", x=54, y=place(0, y)[1] + 5, text_anchor="end"))
    for x in {min(xs), max(xs)}:
        parts.append(tag("text", f"{x:g}", x=place(x, 0)[0], y=154, text_anchor="middle"))
    for name, points in lines.items():
        placed = [place(*point) for point in points]
        parts.append(tag("polyline", points=" ".join(f"{x},{y}" for x, y in placed), class_=name))
        for (x, y), (epoch, value) in zip(placed, points, strict=True):
            dot = tag("circle", cx=x, cy=y, r=4, class_=name)
            parts.append(pointable(dot, f"{title}, {name}, epoch {epoch:g}: {value:.4g}"))
    svg = tag("svg", parts, viewBox="-30 0 330 160", role="group", aria_label=title)
    return tag("figure", tag("figcaption", title), svg)


def training_curves(history: list[dict[str, float]]) -> Element:
    """A chart for each term of the loss, from the entries of log.jsonl."""
    charts = []
    for term in (key.removeprefix("valid_") for key in history[0] if key.startswith("valid_")):
        splits = (split for split in ("train", "valid") if f"{split}_{term}" in history[0])
        lines = {s: [(entry["epoch"], entry[f"{s}_{term}"]) for entry in history] for s in splits}
        charts.append(chart(term, lines))
    about = "Each term of the loss by epoch: dashed on training data, solid on validation data."
    return section("Training", about, tag("div", charts, class_="charts keys"))


def render(title: str, sections: Iterable[Element]) -> str:
    """The whole page. Its policy lets a browser run our script, and fetch or run nothing else."""
    digest = base64.b64encode(hashlib.sha256(SCRIPT.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        tag("style", STYLE),
    )
    hint = "Point at a word, a node or a dot. Or Tab to a panel, and use the arrow keys."
    note = tag("footer", hint, id="note", role="status")
    body = tag("body", tag("h1", title), tag("main", sections), note, tag("script", SCRIPT))
    return "<!doctype html>\n" + tostring(
        tag("html", head, body, lang="en"), "unicode", method="html"
    )


STYLE = r"""
/* For a projector: large type, dark on white, and no meaning carried by colour alone. */
:root { --blue: #0b57a4; --orange: #b34700; --green: #146c2e; --red: #b3001b; }
html { scroll-padding-bottom: 5rem; }
body { font: 19px/1.55 system-ui, sans-serif; color: #111; background: #fff; margin: 1rem 1.5rem 6rem; }
h1 { font-size: 1.6rem; margin: 0; }
h2 { font-size: 1.3rem; margin: 1.2rem 0 0; border-bottom: 2px solid #111; }
h3 { font-size: 1.1rem; margin: 0.5rem 0 0.2rem; }
h1, .text { overflow-wrap: anywhere; }
.about { color: #333; margin: 0.3rem 0 0.6rem; font-size: 1rem; }
footer { position: fixed; inset: auto 0 0; padding: 0.5rem 1.5rem; background: #111; color: #fff; }
.beside { display: flex; flex-wrap: wrap; gap: 0.5rem 2rem; align-items: flex-start; }
.beside > * { flex: 1 1 22rem; min-width: 0; overflow-x: auto; }
.beside > .wide { flex: 3 1 46rem; background: #fff; }
@media (min-width: 70rem) { .wide { position: sticky; top: 0; max-height: calc(100vh - 4rem); overflow: auto; } }
.pairs > * { flex-basis: 40%; }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(17rem, 1fr)); }
figure, .text { margin: 0; }
figcaption, summary { font-weight: 600; }
[data-note] { cursor: pointer; }
.current, :focus { outline: 3px solid #111; }

table { border-collapse: collapse; font-variant-numeric: tabular-nums; margin-bottom: 0.5rem; font-size: 1rem; }
th, td { padding: 0 0.5rem; text-align: left; border-bottom: 1px solid #ccc; }
ol, li { display: inline; padding: 0; }
li + li::before { content: " · "; }
.box { font-size: clamp(0.8rem, 1.05vw, 1.3rem); line-height: 1.25; width: 100%; }
.box th, .box td { white-space: nowrap; padding: 0 0.2rem; }
.box td { text-align: center; }
.box thead th { font-size: 0.72em; white-space: normal; text-align: center; vertical-align: bottom; }
.box th[id] { background: linear-gradient(90deg, #9cc8f5 calc(100% * var(--light, 0)), #fff 0); }
.box [id^="cell"] { --light: 0; background: rgb(255 170 0 / sqrt(var(--light, 0))); }
.box .chosen { font-weight: 800; }
.box .side > * { border-top: 2px solid #111; }

.copied { color: var(--blue); font-weight: 700; }
.entity { border-bottom: 3px solid var(--orange); }
.true::after { content: "✓"; color: var(--green); font-weight: 700; }
.false::after { content: "✗"; }
.false { color: #fff; background: var(--red); padding: 0 0.15rem; }
.unknown::after { content: "?"; font-size: 0.8em; vertical-align: super; }
.positive::before { content: "▲"; color: var(--green); }
.negative::before { content: "▼"; color: var(--red); }

svg { width: 100%; font-size: 15px; }
.axis { fill: none; stroke: #555; }
.train, .prior { stroke: var(--orange); fill: var(--orange); stroke-width: 2.5; }
.valid, .posterior { stroke: var(--blue); fill: var(--blue); stroke-width: 2.5; }
polyline.train { stroke-dasharray: 7 5; }
polyline.train, polyline.valid, circle.train, circle.prior { fill: #fff; }
polyline.train, polyline.valid { fill: none; }
.edge { fill: none; stroke: var(--blue); stroke-width: calc(0.8px + 22px * var(--light, 0)); opacity: calc(0.25 + 20 * var(--light, 0)); }
.node { fill: #fff; stroke: #111; stroke-width: 2; }
.gate { fill: var(--orange); pointer-events: none; }
"""  # noqa: E501

SCRIPT = r"""
// Pointing at an element with data-note shows the note, and sets --light on the elements that
// its data-lights names. Each .keys panel is one Tab stop; the arrow keys move within it.
"use strict";
let current = null;

function light(source, on) {
  source.classList.toggle("current", on);
  for (const [id, weight] of Object.entries(JSON.parse(source.dataset.lights))) {
    const target = document.getElementById(id);
    if (target) target.style.setProperty("--light", on ? weight : 0);
  }
}

function show(event) {
  const source = event.target.closest("[data-note]");
  if (!source) return;
  if (current) light(current, false);
  light((current = source), true);
  document.getElementById("note").textContent = source.dataset.note;
}
document.addEventListener("mouseover", show);
document.addEventListener("focusin", show);

for (const panel of document.querySelectorAll(".keys")) {
  const items = [...panel.querySelectorAll("[data-note]")];
  if (items.length) items[0].tabIndex = 0;
  panel.addEventListener("keydown", (event) => {
    const at = items.indexOf(event.target);
    const moves = { ArrowRight: at + 1, ArrowLeft: at - 1, Home: 0, End: items.length - 1 };
    const next = items[moves[event.key]];
    if (at < 0 || !next) return;
    event.preventDefault();
    items.forEach((item) => (item.tabIndex = item === next ? 0 : -1));
    next.focus();
  });
}
"""
