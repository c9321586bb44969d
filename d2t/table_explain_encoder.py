"""The panels of `table_explain` that show the encoder: the entity graph and the two rankings."""

import math
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from torch import Tensor

from d2t.attention import attention_weights
from d2t.gat import GatedGAT
from d2t.li_encoder import Encoded
from d2t.li_ranking import SIGN, column_ranks
from d2t.page import Child, pointable, table, tag
from d2t.table_data import Example
from d2t.table_games import Game
from d2t.table_model import TableModel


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
