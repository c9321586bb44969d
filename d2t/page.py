"""Building the self-contained HTML page of `eval.py explain`.

Elements are made with ElementTree, which escapes every text and attribute, so nothing from a
user's file can become markup. The look is in `page.css`, and the one interaction in `page.js`.
"""

import base64
import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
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
    css, js = (Path(__file__).with_suffix(end).read_text("utf-8") for end in (".css", ".js"))
    digest = base64.b64encode(hashlib.sha256(js.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        tag("style", css),
    )
    hint = "Point at a word, a node or a dot. Or Tab to a panel, and use the arrow keys."
    note = tag("footer", hint, id="note", role="status")
    body = tag("body", tag("h1", title), tag("main", sections), note, tag("script", js))
    return "<!doctype html>\n" + tostring(
        tag("html", head, body, lang="en"), "unicode", method="html"
    )
