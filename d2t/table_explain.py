"""The page that shows the table model at work on one game.

T steps   R rows   C columns
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from xml.etree.ElementTree import Element

import torch
from torch import Tensor

from d2t.batching import collate
from d2t.check_judges import check_summary, verdict
from d2t.gat import GatedGAT
from d2t.hardware import device_of
from d2t.li_encoder import Encoded
from d2t.page import Child, pointable, section, tag
from d2t.table_data import Example
from d2t.table_explain_encoder import graph, rankings
from d2t.table_games import MISSING, NAME_COLUMNS, Game
from d2t.table_model import TableModel
from d2t.table_writing import readable, search

MARKS = {True: "true", False: "false", None: "unknown"}


@torch.no_grad()
def explain(model: TableModel, game: Game) -> list[Element]:
    game = readable(model, [game])[0]
    batch = collate([model.vocab.encode(game)], device_of(model))
    # Hooks note what passes through each GatedGAT layer, so the model needs no code for this page.
    seen: list[Any] = []  # (the layer, its inputs)
    gates: list[Tensor] = []
    hooks = []
    for layer in (m for m in model.encoder.modules() if isinstance(m, GatedGAT)):
        hooks.append(layer.register_forward_pre_hook(lambda *call: seen.append(call)))
        hooks.append(layer.gate.register_forward_hook(lambda *call: gates.append(call[2])))
    encoded = model.encoder(batch)
    for hook in hooks:
        hook.remove()

    sections = [summary(model, game, batch, encoded)] if model.config.model != "separate" else []
    if seen:
        about = (
            "Eq. 7 to 10. Point at an entity: the thicker an edge, the more it attends to that "
            "neighbour, averaged over the heads. The dot is its mean gate: a full one keeps what "
            "it knew, and an empty one takes what it hears."
        )
        graphs = (graph(game, n, layer, inputs, gates[n]) for n, (layer, inputs) in enumerate(seen))
        sections.append(section("The entity graph", about, tag("div", graphs, class_="beside")))
    if model.nr or model.ir:
        about = "Eq. 14 and 15, unaided. A cross marks a place whose key is not the true order's."
        sections.append(section("The rankings", about, rankings(model, game, batch, encoded)))
    return sections


def summary(model: TableModel, game: Game, batch: Example, encoded: Encoded) -> Element:
    """Search for the summary, then decode along it once more to see the attention of each step."""
    vocab, actions = model.vocab, search(model, batch)[0]
    memory, state = model.start(batch, encoded)
    along = batch.actions.new_tensor([actions or [0]])
    previous = replace(batch, actions=along.unsqueeze(-1)).previous
    outputs, log_attention = model.decoder(memory, state, previous)
    attention = log_attention[0].exp().unflatten(-1, batch.column.shape[1:])  # (T, R, C)
    p_copy = 1 - model.decoder.switch(outputs[0]).softmax(dim=-1)[:, 0]

    texts = [vocab.spell(game, [action]) for action in actions]
    step_of = [t for t, text in enumerate(texts) for _ in text.split()]
    claims = {step_of[claim.end - 1]: claim for claim in check_summary(game, " ".join(texts))}

    def name(cell: int) -> str:
        entity = game.entities[cell // vocab.width]
        return f"{entity.name}, {vocab.columns_of(entity)[cell % vocab.width]}"

    words = []
    for t, (text, cell) in enumerate(
        zip(texts, model.decoder.cell_of(along[0]).tolist(), strict=False)
    ):
        most, classes = int(attention[t].argmax()), ["copied"] if cell >= 0 else []
        note = f"“{text}” was " + (f"copied from {name(cell)}" if cell >= 0 else "generated")
        note += (
            f"; p(copy) = {p_copy[t]:.2f}. Most attention: {name(most)}, {attention[t].max():.2f}."
        )
        if t in claims:
            classes.append(MARKS[claims[t].correct])
            note += f" Fact check, {verdict(claims[t])}."
        lights = {f"cell-{i}": w for i, w in enumerate(attention[t].flatten().tolist())}
        lights |= {f"row-{i}": w for i, w in enumerate(attention[t].sum(dim=-1).tolist())}
        words += [
            pointable(tag("span", text, class_=" ".join(classes)), note, lights),
            tag("span", " "),
        ]

    about = (
        "The decoder's raw text. Point at a word: a blue bar is the row attention of eq. 11, "
        "and orange is its product with the cell attention. Blue words were copied. "
        "✓ is a true fact, ✗ a false one, and ? one that the table cannot check."
    )
    about += " Bold numbers were chosen before writing began." * model.config.selection
    chosen = memory.chosen if model.config.selection else torch.zeros_like(batch.numeric)
    box = tag("div", box_score(model, game, chosen[0]), class_="wide")
    prose = tag("p", words, class_="text keys", id="summary")
    return section("The summary", about, tag("div", box, prose, class_="beside"))


def box_score(model: TableModel, game: Game, chosen: Tensor) -> Iterator[Element]:
    """The teams' table and the players'. A row's heading is made of the cells of its name."""
    for rows in (range(2), range(2, len(game.entities))):
        columns, lines = model.vocab.columns_of(game.entities[rows[0]]), []
        for i in rows:
            entity, name, cells = game.entities[i], list[Child](), list[Child]()
            for j, column in enumerate(columns):
                value = "" if entity.cells[column] == MISSING else entity.cells[column]
                marks = {
                    "id": f"cell-{i * model.vocab.width + j}",
                    "class": "chosen" * bool(chosen[i, j]),
                }
                if column in NAME_COLUMNS:
                    name += [tag("span", value, **marks), " "]
                else:
                    cells.append(tag("td", value, **marks))
            side = "side" if i > 2 and entity.home != game.entities[i - 1].home else None
            lines.append(tag("tr", tag("th", name, id=f"row-{i}"), cells, class_=side))
        names = [
            c.removeprefix("TEAM-").replace("_", " ") for c in columns if c not in NAME_COLUMNS
        ]
        head = tag("thead", tag("tr", (tag("th", name) for name in ["", *names])))
        yield tag("table", head, tag("tbody", lines), class_="box")
