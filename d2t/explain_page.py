"""What the two pages of `eval.py explain` share: elements, curves, the server and the style.

Elements are made with ElementTree, which escapes every text and attribute, so nothing from a
user's file or keyboard can become markup.

A page is a function from a form to HTML. Without a form it is the file that `--output` writes.
With one it also has controls, whose form holds all of its state, so the server keeps none.
"""

import base64
import hashlib
import json
import logging
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from difflib import SequenceMatcher
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl
from xml.etree.ElementTree import Element, tostring

from d2t.files import UserError, json_values, read_text

Child = Element | str | Iterable["Child"] | None
Form = Mapping[str, str]
Curve = list[tuple[float, float]]  # (epoch, loss)

SPLITS = {"train": "training", "valid": "validation"}
HINT = (
    "Point at a word, or click to pin it; Esc frees it. "
    "Keys: Tab to a panel, ← → by word, ↑ ↓ by number."
)


def tag(name: str, /, *children: Child, **attributes: object) -> Element:
    """An element. In an attribute's name, _ stands for -, and a final one is dropped: class_.

    An attribute that is None or False is left out.
    """
    given = {k: v for k, v in attributes.items() if v is not None and v is not False}
    element = Element(name, {k.rstrip("_").replace("_", "-"): str(v) for k, v in given.items()})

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


def about(*text: Child) -> Element:
    return tag("p", text, class_="about")


def section(title: str, explanation: Child, *content: Child) -> Element:
    return tag("section", tag("h2", title), about(explanation), content)


def table(header: Iterable[Child], rows: Iterable[Iterable[Child]], class_: str) -> Element:
    """A plain table, whose first column names its rows."""
    head = tag("tr", (tag("th", cell, scope="col") for cell in header))
    body = (tag("tr", (tag("td" if i else "th", c) for i, c in enumerate(row))) for row in rows)
    return tag("table", tag("thead", head), tag("tbody", body), class_=class_)


def changes(old: Sequence[str], new: Sequence[str]) -> tuple[set[int], set[int]]:
    """The positions of the words that only the old text has, and of those that only the new has."""
    removed, added = set(range(len(old))), set(range(len(new)))
    # The default would never match a common word, and so would mark every "the" as changed.
    for i, j, size in SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks():
        removed -= set(range(i, i + size))
        added -= set(range(j, j + size))
    return removed, added


# ---- The controls of a served page. Each has an id, by which it keeps the focus over an update.


def hidden(fields: Mapping[str, object]) -> list[Element]:
    return [tag("input", type="hidden", name=name, value=value) for name, value in fields.items()]


def button(label: Child, id: str, **attributes: object) -> Element:
    return tag("button", label, id=id, **attributes)


def menu(label: str, name: str, options: Mapping[str, str], chosen: str) -> Element:
    """A list that sends its form as soon as a choice is made."""
    items = (tag("option", text, value=v, selected=v == chosen) for v, text in options.items())
    return tag("label", label, tag("select", items, name=name, id=name))


def picker(label: str, titles: Sequence[str], index: int) -> Element:
    """The choice of example. It is a form of its own, so choosing one drops all changes."""
    options = {str(i): f"{i}. {title[:60]}" for i, title in enumerate(titles)}
    return tag("form", menu(label, "index", options, str(index)), id="picker")


def whole_number(form: Form, name: str, default: int, limit: int) -> int:
    """A field that must be from 0 to limit - 1."""
    text = form.get(name, str(default))
    if not (text.isdecimal() and len(text) < 10 and int(text) < limit):
        raise UserError(f"{name} is {text[:20]!r}; choose from 0 to {limit - 1}")
    return int(text)


def within_limit(text: str, what: str, limit: int) -> str:
    if len(text) > limit:
        raise UserError(f"the {what} has {len(text):,} characters; shorten it to {limit:,}")
    return text


# ---- The training curves


def y_range(curves: Iterable[Curve]) -> tuple[float, float]:
    """The losses that a chart spans. It leaves out a first epoch that would flatten the rest."""
    every = [loss for curve in curves for _, loss in curve]
    later = [loss for curve in curves if len(curve) > 2 for _, loss in curve[1:]] or every
    flattened = max(later) - min(later) < (max(every) - min(later)) / 2
    return min(every), max(later if flattened else every)


def chart(title: str, meaning: str, curves: Mapping[str, Curve]) -> Element:
    """One term of the loss by epoch. Each curve's name is also its CSS class."""
    epochs = sorted({epoch for curve in curves.values() for epoch, _ in curve})
    low, high = y_range(curves.values())

    def place(epoch: float, loss: float) -> tuple[float, float]:
        across = (epoch - epochs[0]) / (epochs[-1] - epochs[0]) if len(epochs) > 1 else 0.5
        up = (loss - low) / (high - low) if high > low else 0.5
        return round(98 + 210 * across, 1), round(150 - 104 * up, 1)

    parts = [
        tag("path", d="M88 26V160H320", class_="axis"),
        tag("text", "epoch", x=204, y=198, text_anchor="middle"),
        tag("text", "nats", transform="translate(14 93) rotate(-90)", text_anchor="middle"),
    ]
    for loss in {low, (low + high) / 2, high}:
        parts.append(tag("text", f"{loss:.4g}", x=84, y=place(0, loss)[1] + 5, text_anchor="end"))
    for epoch in {epochs[0], epochs[len(epochs) // 2], epochs[-1]}:
        parts.append(tag("text", f"{epoch:g}", x=place(epoch, 0)[0], y=178, text_anchor="middle"))

    above = []
    for n, (name, curve) in enumerate(curves.items()):
        x = 88 + 116 * n  # of its entry in the legend
        parts.append(tag("polyline", points=f"{x},10 {x + 30},10", class_=name))
        parts.append(tag("circle", cx=x + 15, cy=10, r=4, class_=name))
        parts.append(tag("text", SPLITS[name], x=x + 34, y=15))
        placed = [place(epoch, loss) for epoch, loss in curve if loss <= high]
        parts.append(tag("polyline", points=" ".join(f"{x},{y}" for x, y in placed), class_=name))
        for epoch, loss in curve:
            across, down = place(epoch, loss)
            dot = tag("circle", cx=across, cy=down, r=4, class_=name)
            if loss > high:
                dot = tag("path", d=f"M{across + 14 * n} 26l5 9h-10z", class_=name)
                above.append(f"{SPLITS[name]} {loss:.4g}")
            parts.append(pointable(dot, f"{title}, {SPLITS[name]}, epoch {epoch:g}: {loss:.4g}"))
    svg = tag("svg", parts, viewBox="0 0 330 204", role="group", aria_label=title)
    remark = about(f"▲ The first epoch is off the scale: {', '.join(above)}.") if above else None
    return tag("figure", tag("figcaption", tag("b", title, ". "), meaning), tag("div", svg, remark))


def training_curves(run: Path, terms: Mapping[str, tuple[str, str]]) -> Element | None:
    """A chart for each term in the run's log. `terms` has the title and the meaning of each."""
    log = run / "log.jsonl"
    history = list(json_values(read_text(log), log)) if log.exists() else []
    charts = []
    for term, (title, meaning) in terms.items():
        curves = dict[str, Curve]()
        for entry in history:
            for split in SPLITS:
                if math.isfinite(loss := entry.get(f"{split}_{term}", math.nan)):
                    curves.setdefault(split, []).append((entry["epoch"], loss))
        if curves:
            charts.append(chart(title, meaning, curves))
    explanation = "Each term of the loss, in nats for one example. Lower is better."
    content = tag("div", charts, class_="charts keys")
    return section("Training", explanation, content) if charts else None


# ---- The frame


def render(title: str, header: Child, sections: Child, status: str = "") -> str:
    """The whole page. Its policy lets a browser run our script, and ask only our server."""
    digest = base64.b64encode(hashlib.sha256(SCRIPT.encode()).digest()).decode()
    policy = (
        f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'; "
        "connect-src 'self'; form-action 'none'; img-src data:"
    )
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("link", rel="icon", href="data:,"),
        tag("title", title),
        tag("style", STYLE),
    )
    main = tag("main", tag("header", tag("h1", title), header), sections)
    note = tag("footer", status or HINT, id="note", role="status", data_hint=HINT)
    page = tag("html", head, tag("body", main, note, tag("script", SCRIPT)), lang="en")
    return "<!doctype html>\n" + tostring(page, "unicode", method="html")


# ---- The server of `--serve`: GET / is the page, and POST / is it for another form.
#
# Any site that is open in the same browser can send requests to this machine, so listening on
# loopback is not enough. Each request must also show that it comes from our own page.

log = logging.getLogger(__name__)

MAX_BYTES = 2**20  # of a form
MAX_FIELDS = 11_000  # The largest table that can be read has 102 rows of 100 cells.
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Refusal(Exception):
    """A request that gets no page. Its arguments are a status and a line for the user."""


class Server(ThreadingHTTPServer):
    """Each connection has a thread, since a browser opens spare ones and leaves them idle."""

    def __init__(self, page: Callable[[Form], str], port: int) -> None:
        # The first page is made now, so that a mistake in the command is reported at the prompt.
        self.page, self.first_page = page, page({})
        # The pages put hooks on their model, so only one thread may use it.
        self.worker = ThreadPoolExecutor(max_workers=1)
        try:
            super().__init__(("127.0.0.1", port), Handler)
        except (OSError, OverflowError) as error:
            raise UserError(f"--port {port}: {error}; give another, or leave it out") from None
        self.hosts = [f"{name}:{self.server_port}" for name in ("127.0.0.1", "localhost")]
        self.url = f"http://{self.hosts[0]}/"


class Handler(BaseHTTPRequestHandler):
    """One request."""

    server: Server
    timeout = 10  # seconds for which a client may send nothing

    def do_GET(self) -> None:
        self.answer(lambda: self.server.first_page)

    def do_POST(self) -> None:
        self.answer(lambda: self.server.worker.submit(self.server.page, self.form()).result())

    def answer(self, page: Callable[[], str]) -> None:
        try:
            self.check_sender()
            status, text = HTTPStatus.OK, page()
        except Refusal as refusal:
            status, text = refusal.args
        except UserError as error:
            status, text = HTTPStatus.BAD_REQUEST, str(error)
        except Exception:  # A fault of ours must not end the lecture.
            log.exception("the page could not be made")
            status, text = HTTPStatus.INTERNAL_SERVER_ERROR, "that failed; the terminal says why"
        body = text.encode(errors="replace")
        kind = "html" if status == HTTPStatus.OK else "plain"
        content = {"Content-Type": f"text/{kind}; charset=utf-8", "Content-Length": str(len(body))}
        self.send_response(status)
        for name, value in (HEADERS | content).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
        if status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
            # Closing with the form unread would reset the connection, and lose our message.
            self.rfile.read(16 * MAX_BYTES)

    def check_sender(self) -> None:
        # A site can point its own name at 127.0.0.1 (DNS rebinding), but Host then has that name.
        host = self.headers.get("Host")
        # A browser names the sending page in the Origin of every POST, and a script cannot lie.
        own = f"http://{host}"
        origin = self.headers.get("Origin", own if self.command == "GET" else None)
        # Another site's image, frame or link has no Origin, but is marked by this header.
        site = self.headers.get("Sec-Fetch-Site", "none")
        if host not in self.server.hosts or origin != own or site not in ("none", "same-origin"):
            advice = f"only this server's own page is answered; type {self.server.url} to open it"
            raise Refusal(HTTPStatus.FORBIDDEN, advice)
        if self.path != "/":
            raise Refusal(HTTPStatus.NOT_FOUND, f"no such page; open {self.server.url}")

    def form(self) -> Form:
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal() or len(length) > 18:
            raise Refusal(HTTPStatus.LENGTH_REQUIRED, "a form needs its Content-Length")
        if int(length) > MAX_BYTES:
            advice = f"that is over {MAX_BYTES:,} bytes; shorten the text"
            raise Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, advice)
        try:
            text = self.rfile.read(int(length)).decode()
            fields = parse_qsl(
                text, keep_blank_values=True, strict_parsing=True, errors="strict",
                max_num_fields=MAX_FIELDS,
            )  # fmt: skip
        except (ValueError, TimeoutError):
            raise UserError("that is not one of this page's forms; reload the page") from None
        return dict(fields)

    def handle(self) -> None:
        with suppress(ConnectionError):  # The tab was closed before its answer was ready.
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        """The terminal may be on the projector, so requests are not listed."""


def serve(page: Callable[[Form], str], port: int) -> None:
    """Print the page's address, and answer until Ctrl-C."""
    with Server(page, port) as server:
        print(server.url, flush=True)
        log.info("open that address in a browser; Ctrl-C stops the server")
        server.serve_forever()


# ---- The style sheet and the script of the pages of `eval.py explain`.
#
# They are Python strings so that they go wherever the code goes, such as into a coursework handout.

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

/* The table stays beside the text, and scrolls under its own headings. The script fits it to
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
.node.head { font-weight: 700; }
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
  // The note comes first, because its height decides how much room the table has.
  say(source ? source.dataset.note : footer.dataset.hint, pinned ? "pinned" : "");
  if (source) light(source, true);
}

function pin(source) {
  pinned = source === pinned ? null : source;
  show(source);
  if (!source) return;
  // A word at the edge of the screen leaves too little of the table in sight.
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

// ---- The keyboard. Each .keys panel is one Tab stop, and so is the table.

const stopsIn = (panel) => all("[data-note], .box input", panel);

function visit(source) {
  pinned &&= source;
  show(source);
  source.scrollIntoView({ block: "nearest" });
  // The scroll may have moved the table.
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
