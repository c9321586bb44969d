"""The page that shows the table model at work on one game.

T steps   R rows   C columns
"""

import math
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from xml.etree.ElementTree import Element

import torch
from torch import Tensor

from d2t.attention import attention_weights
from d2t.batching import collate
from d2t.check_judges import check_summary, verdict
from d2t.cli import pick
from d2t.devices import device_of
from d2t.explain_page import Child, pointable, section, table, tag
from d2t.files import UserError
from d2t.gat import GatedGAT
from d2t.li_encoder import Encoded
from d2t.li_ranking import SIGN, column_ranks
from d2t.runs import Run
from d2t.table_data import Example
from d2t.table_games import MISSING, NAME_COLUMNS, Game, read_games
from d2t.table_model import TASK, TableModel
from d2t.table_scores import load
from d2t.table_splits import open_splits
from d2t.table_templates import headline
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


def page_for(args: Namespace) -> tuple[str, list[Element]]:
    """The title and the sections of the page."""
    if (model := load(args)) is None:
        raise UserError(f"{args.run}: a template has no workings to show; give a trained run")
    games = (
        read_games(args.input, args.encoding)
        if args.input
        else Run(args.run).open_data(TASK, args, open_splits)[args.split]
    )
    game = pick(games, args.index)
    return headline(game), explain(model, game)


# ---- The panels of `explain_table` that show the encoder: the entity graph and the two rankings.


def graph(game: Game, n: int, layer: GatedGAT, inputs: tuple[Tensor, ...], gate: Tensor) -> Element:
    """Layer n of the GatedGAT: each side's players on an arc behind their team."""
    nodes, edges = inputs
    query, key = layer.attention.queries(nodes), layer.attention.keys_and_values(nodes)[0]
    alpha = attention_weights(query, key, edges.unsqueeze(1))[0].mean(dim=0).tolist()  # (R, R)
    kept, places = gate[0].sigmoid().mean(dim=-1).tolist(), {0: (360.0, 210.0), 1: (440.0, 210.0)}
    for home, side in ((True, -1), (False, 1)):
        rows = [i for i, e in enumerate(game.entities) if e.home == home and not e.is_team]
        for k, i in enumerate(rows):
            height = 2 * (k + 0.5) / len(rows) - 1
            places[i] = 400 + side * (70 + 160 * math.sqrt(1 - height**2)), 210 + 205 * height

    lines, dots = [], []
    for i, entity in enumerate(game.entities):
        (x, y), neighbours = places[i], edges[0, i].nonzero().flatten().tolist()
        for j in (j for j in neighbours if j > i):
            # Edges bow towards the team, or those between team-mates would overlap.
            (far_x, far_y), team_x = places[j], places[not entity.home][0]
            bend = (x + far_x + team_x) / 3, (y + far_y) / 2
            curve = f"M{x:.0f} {y:.0f}Q{bend[0]:.0f} {bend[1]:.0f} {far_x:.0f} {far_y:.0f}"
            lines.append(tag("path", id=f"edge-{n}-{i}-{j}", class_="edge", d=curve))
        top = sorted(neighbours, key=lambda j: -alpha[i][j])[:3]
        heard = ", ".join(f"{game.entities[j].name} {alpha[i][j]:.2f}" for j in top)
        note = f"Layer {n + 1}, {entity.name}: mean gate {kept[i]:.2f}. Attends most to {heard}."
        lights = {f"edge-{n}-{min(i, j)}-{max(i, j)}": alpha[i][j] for j in neighbours}
        outward, anchor = (-15, "end") if entity.home else (15, "start")
        label = entity.cells["TEAM-NAME"] if entity.is_team else entity.name
        dots += [
            pointable(tag("circle", cx=x, cy=y, r=11, class_="node"), note, lights),
            tag("circle", cx=x, cy=y, r=10 * kept[i], class_="gate"),
            tag("text", label, x=x + outward, y=y + 5, text_anchor=anchor),
        ]
    svg = tag("svg", lines, dots, viewBox="0 0 800 420", role="group", aria_label=f"Layer {n + 1}")
    return tag("figure", tag("figcaption", f"Layer {n + 1}"), svg, class_="keys")


def rankings(model: TableModel, game: Game, batch: Example, encoded: Encoded) -> Iterator[Element]:
    """Every column and every row, as its pointer network sorts it and as it should be."""
    config, entities, numeric = model.config, game.entities, batch.numeric[0].tolist()
    ranks, columns = column_ranks(batch)[0], list(map(model.vocab.columns_of, entities))
    tables = {"teams": [0, 1]} | {
        team.name: [i for i, e in enumerate(entities) if i > 1 and e.home == team.home]
        for team in game.teams
    }
    by_column = {
        f"{name}, {column}": [
            (i, j, f"{entities[i].name} {entities[i].cells[column]}") for i in rows if numeric[i][j]
        ]
        for name, rows in tables.items()
        for j, column in enumerate(columns[rows[0]] if rows else [])
    }
    by_row = {
        f"{i + 1}. {entity.name}": [
            (i, j, f"{c} #{ranks[i, j] + 1}") for j, c in enumerate(columns[i]) if numeric[i][j]
        ]
        for i, entity in enumerate(entities)
    }
    tasks = [
        (
            "Number Ranking: each column, by value",
            model.nr,
            by_column,
            encoded.by_column,
            SIGN[config.nr_order] * batch.number[0],
        ),
        (
            "Importance Ranking: each row, by rank in the column",
            model.ir,
            by_row,
            encoded.by_row,
            SIGN[config.ir_order] * ranks,
        ),
    ]
    for title, pointer, sets, vectors, keys in tasks:
        lines, right = list[list[Child]](), 0
        for name, cells in sets.items():
            if pointer is None or len(cells) < 2:
                continue
            i, j, labels = map(list, zip(*cells, strict=True))
            key = keys[i, j].tolist()
            order = pointer.predict(vectors[:, i, j], batch.numeric[:, i, j])[0].tolist()
            true = sorted(order, key=key.__getitem__)  # stable, so ties stay as predicted
            wrong = [key[a] != key[b] for a, b in zip(order, true, strict=True)]
            marked = [
                tag("li", labels[k], class_="false" * bad)
                for k, bad in zip(order, wrong, strict=True)
            ]
            lines.append([name, tag("ol", marked), tag("ol", [tag("li", labels[k]) for k in true])])
            right += not any(wrong)
        if lines:
            heading = tag("summary", f"{title}. {right} of {len(lines)} wholly right.")
            yield tag("details", heading, table(["", "predicted", "true"], lines))
