"""What the two pages of `eval.py explain` share: elements, form fields, curves and the frame.

Elements are made with ElementTree, which escapes every text and attribute, so nothing from a
user's file or keyboard can become markup.

A page is a function from a form to HTML. Without a form it is the file that `--output` writes.
With one it also has controls, whose form holds all of its state, so the server keeps none.
"""

import base64
import hashlib
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from difflib import SequenceMatcher
from pathlib import Path
from xml.etree.ElementTree import Element, tostring

from d2t.explain_assets import SCRIPT, STYLE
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
