"""The page that shows the table model at work on one table, which may be a game.

T steps   R rows   C columns   S sets to sort   N items in a set
"""

import re
import textwrap
import unicodedata
from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple, cast
from xml.etree.ElementTree import Element

import torch
from torch import Tensor

from d2t.attention import attention_weights
from d2t.batching import collate
from d2t.check_judges import Claim, check_sentences, tally, verdict
from d2t.check_phrases import number_at
from d2t.cli import pick
from d2t.devices import device_of
from d2t.explain_page import (
    Child,
    Form,
    about,
    button,
    changes,
    hidden,
    menu,
    picker,
    pointable,
    render,
    section,
    tag,
    training_curves,
    whole_number,
    within_limit,
)
from d2t.files import UserError
from d2t.gat import GatedGAT
from d2t.li_encoder import Encoded
from d2t.li_ranking import Sets, column_ranks, importance_sets, number_sets
from d2t.pointer import PointerNetwork
from d2t.prose import tokenize
from d2t.table_data import Example, PlainVocab, TableVocab
from d2t.table_files import Row, Table
from d2t.table_games import (
    MISSING,
    NAME_COLUMNS,
    NUMERIC_COLUMNS,
    Entity,
    Game,
    as_number,
    clean,
)
from d2t.table_model import TableModel
from d2t.table_task import data_for, load, summaries, tables_in
from d2t.table_writing import readable, search

PAPER = "Improving Encoder by Auxiliary Supervision Tasks for Table-to-Text Generation"
TERMS = {
    "loss": ("Total", "Eq. 18: the weighted sum of the other terms."),
    "text": ("Text", "Eq. 13: how unlikely the model finds the human's summary."),
    "nr": ("NR, Number Ranking", "Eq. 16: sorting each column by value."),
    "ir": ("IR, Importance Ranking", "Eq. 17: sorting each row by its cells' ranks."),
    "selection": ("Selection", "Our addition: choosing the cells to report."),
    "plan": ("Plan", "The NCP baseline: choosing and ordering the cells."),
    "tr": ("Table reconstruction", "The TR baseline: finding the cells again from the text."),
}
VIEWS = {
    "raw": "the decoder's raw text",
    "supported": "the supported text",
    "own": "a summary that you paste",
}
# Each column's heading, in a box score's usual order. Any other column follows under its own name.
HEADINGS = {
    "START_POSITION": "POS", "WINS": "W", "LOSSES": "L",
    "PTS_QTR1": "Q1", "PTS_QTR2": "Q2", "PTS_QTR3": "Q3", "PTS_QTR4": "Q4",
    "PTS_HALF1": "H1", "PTS_HALF2": "H2", "MIN": "MIN",
    "FGM": "FGM", "FGA": "FGA", "FG_PCT": "FG%", "FG3M": "3PM", "FG3A": "3PA", "FG3_PCT": "3P%",
    "FTM": "FTM", "FTA": "FTA", "FT_PCT": "FT%", "OREB": "OREB", "DREB": "DREB", "REB": "REB",
    "AST": "AST", "STL": "STL", "BLK": "BLK", "TO": "TO", "TOV": "TO", "PF": "PF", "PTS": "PTS",
    "WEEKDAY": "Day",
}  # fmt: skip
ABBREVIATIONS = (
    "PTS points, REB rebounds (O offensive, D defensive), AST assists, STL steals, BLK blocks, TO "
    "turnovers, PF fouls. FG field goals, 3P three-pointers, FT free throws: M made, A attempted."
)
MARKS = {False: "false", None: "unknown", True: "true"}  # the worst verdict first
MAX_SUMMARY, MAX_NUMBER = 20_000, 9999
SETS_SHOWN = 3

Edits = tuple[tuple[int, str, str], ...]  # each a row, a column and its new value


class Word(NamedTuple):
    """A word of a summary, and what pointing at it shows."""

    text: str
    classes: list[str]
    notes: list[str]
    lights: dict[str, float]
    spaced: bool = True  # whether a space comes before it


class Summary(NamedTuple):
    """A checked text, and the cells that the model chose to report in it."""

    words: list[Word]
    tally: str
    chosen: Collection[int]


class TablePage:
    """A run and its tables. Call it for the page: see `explain_page`."""

    def __init__(self, args: Namespace) -> None:
        if (model := load(args)) is None:
            raise UserError(f"{args.run}: a template has no workings to show; give a trained run")
        self.args, self.model = args, model
        self.games = (
            tables_in(args.input, model, args) if args.input else data_for(args)[args.split]
        )
        pick(self.games, args.index)
        # The old summary is shown beside each new one, and need not be written again.
        self.written = lru_cache(maxsize=16)(self.write)

    @torch.no_grad()
    def __call__(self, form: Form | None = None) -> str:
        index = whole_number(form or {}, "index", self.args.index, len(self.games))
        edits: Edits = ()
        if form and "undo" not in form:
            edits = read_edits(self.games[index], self.model.vocab, form)
        game = readable(self.model, [edited(self.games[index], edits)])[0]
        name = self.model.config.model
        kind = "" if name == "henc" else f". This run is its baseline {name.upper()}"
        header = [about("Li et al. 2021, ", tag("cite", PAPER), kind, ".")]
        if form is not None:
            label = "Game" if isinstance(game, Game) else "Table"
            header.insert(0, picker(label, [table.title() for table in self.games], index))
        sections = [
            self.summary_section(index, edits, game, form),
            *encoder_sections(self.model, game),
            training_curves(self.args.run, TERMS),
        ]
        return render(textwrap.shorten(game.title(), 75, placeholder=" …"), header, sections)

    def write(self, index: int, edits: Edits, view: str) -> Summary:
        game = edited(self.games[index], edits)
        if view == "raw":
            return decode(self.model, readable(self.model, [game])[0])
        return check_text(
            self.model.vocab, game, summaries(self.model, [game], False, self.args)[0]
        )

    def summary_section(self, index: int, edits: Edits, game: Table, form: Form | None) -> Element:
        """The box score beside its summary, or beside the old and the new if it has been edited."""
        original, vocab = self.games[index], self.model.vocab
        view = (form or {}).get("view", "raw")
        if view not in VIEWS:
            raise UserError(f"view is {view[:20]!r}; choose from {', '.join(VIEWS)}")
        pasted = within_limit((form or {}).get("pasted", ""), "summary", MAX_SUMMARY)
        compared = bool(edits) and view != "own"
        if view == "own":
            summary = check_text(vocab, game, pasted.strip() or "".join(game.references[:1]))
            texts = paste_box(pasted, summary)
        elif compared:
            summary = self.written(index, edits, view)
            cells = {cell_number(vocab, game, row, column) for row, column, _ in edits}
            texts = old_and_new(self.written(index, (), view), summary, cells)
        else:
            summary = self.written(index, (), view)
            texts = tag("div", prose(summary), about(summary.tally, "."))

        editable = editable_cells(original, vocab) if form is not None else {}
        tables = box_score(vocab, game, summary.chosen, editable, edits)
        key = about(ABBREVIATIONS) if isinstance(game, Game) else None
        pane = tag("div", tag("div", tables, key), class_="pane keys")
        lines = len(game.entities) + 7 if game.entities[1:] else vocab.width + 1
        box = tag("div", pane, class_="rail", style=f"--rows: {lines}")
        stage = tag("div", box, texts, class_="stage compared" if compared else "stage")
        explanation = legend(self.model, view)
        if form is None:
            return section("The summary", explanation, stage)
        controls: list[Child] = [
            f"Change a {'number' if isinstance(game, Game) else 'cell'} and press Enter.",
            button("Write again", "write"),
            button("Undo changes", "undo", name="undo", value="all"),
            menu("Show", "view", VIEWS, view),
            hidden({"index": index} if view == "own" else {"index": index, "pasted": pasted}),
        ]
        changed = describe(original, vocab, edits)
        classes = "controls result" if edits else "controls"  # The script scrolls to a result.
        content = tag("form", tag("div", controls, class_=classes), changed, stage)
        return section("The summary", explanation, content)


# ---- Changing numbers


def editable_cells(game: Table, vocab: TableVocab) -> dict[tuple[int, str], str]:
    """The field's name for each cell of a plain table, or each of a game's own numbers."""
    return {
        (row, column): f"edit-{row}-{vocab.columns[column]}"
        for row, entity in enumerate(game.entities)
        for column in vocab.columns_of(entity)
        if not isinstance(game, Game)
        or (column in entity.cells and column in vocab.spread and column not in NAME_COLUMNS)
    }


def read_edits(game: Table, vocab: TableVocab, form: Form) -> Edits:
    """The cells that the form gives other values. An empty field is a missing value."""
    edits = []
    for (row, column), field in editable_cells(game, vocab).items():
        entity = game.entities[row]
        if not isinstance(game, Game):
            old = entity.cells.get(column, "")
            new = " ".join(within_limit(form.get(field, old), "cell", MAX_SUMMARY).split())
            if new != old:
                edits.append((row, column, new or MISSING))
            continue
        # A Chinese keyboard may type full-width digits.
        value = clean(unicodedata.normalize("NFKC", form.get(field, entity.cells[column])[:100]))
        if field not in form or entity.cells[column] in (form[field], value):
            continue
        number, lowest = as_number(value), 0 if column in NUMERIC_COLUMNS else -MAX_NUMBER
        if value != MISSING and (number is None or not lowest <= number <= MAX_NUMBER):
            raise UserError(
                f"{entity.name}, {heading(column)} is {value[:20]!r}; type a number from "
                f"{lowest} to {MAX_NUMBER}, or nothing"
            )
        edits.append((row, column, value))
    return tuple(edits)


def edited(game: Table, edits: Edits) -> Table:
    entities = list(game.entities)
    for row, column, value in edits:
        entity = entities[row]
        entity = entities[row] = replace(entity, cells=entity.cells | {column: value})
        if isinstance(entity, Entity) and column == "MIN":
            entity.minutes = as_number(value)
    return replace(game, entities=entities)


def describe(game: Table, vocab: TableVocab, edits: Edits) -> Element | None:
    lines = []
    for row, column, value in edits:
        entity = game.entities[row]
        known = vocab.seen_as(column, value) in vocab.values.ids
        unseen = "" if known else " (a value that training never saw)"
        old = entity.cells.get(column, MISSING)
        lines.append(f"{entity.name}, {heading(column)}: {old} → {value}{unseen}")
    warning = ". Nothing else is recalculated. An edited number has a frame."
    return about(tag("b", "; ".join(lines)), warning) if lines else None


# ---- Summaries


def legend(model: TableModel, view: str) -> str:
    marks = " ✓ is a true fact, ✗ a false one, and ? one that the table cannot check."
    if isinstance(model.vocab, PlainVocab):
        marks = " ✓ is a value that the table has, and ✗ one that it lacks."
    if view == "own":
        return f"Point at a fact to see its cell.{marks} In italic sentences no fact was found."
    if view == "supported":
        return f"What eval.py generate prints: only sentences that the table confirms.{marks}"
    if model.config.model == "henc":
        attention = "the blue bar is its attention to a row, and orange to a cell (eq. 11)"
    else:
        attention = "orange is its attention to a cell, and the blue bar is a row's total"
    bold = " Bold cells were chosen before writing began." * model.config.selection
    return f"Point at a word: {attention}. Blue words were copied.{bold}{marks}"


def cell_name(vocab: TableVocab, game: Table, cell: int) -> tuple[Row, str]:
    """The row and the column of a cell of the flattened grid."""
    entity = game.entities[cell // vocab.width]
    return entity, vocab.columns_of(entity)[cell % vocab.width]


def cell_number(vocab: TableVocab, game: Table, row: int, column: str) -> int:
    return row * vocab.width + vocab.columns_of(game.entities[row]).index(column)


def decode(model: TableModel, game: Table) -> Summary:
    """Search for the summary, then decode along it once more to see the attention of each step."""
    vocab = model.vocab
    batch = collate([vocab.encode(game)], device_of(model))
    actions = search(model, batch, [game])[0]
    memory, state = model.start(batch, model.encoder(batch))
    along = batch.actions.new_tensor([actions or [0]])
    previous = replace(batch, actions=along.unsqueeze(-1)).previous
    outputs, log_attention = model.decoder(memory, state, previous)
    attention = log_attention[0].exp().unflatten(-1, batch.column.shape[1:])  # (T, R, C)
    p_copy = 1 - model.decoder.switch(outputs[0]).softmax(dim=-1)[:, 0]
    sources = model.decoder.cell_of(along[0]).tolist()

    def name(cell: int) -> str:
        entity, column = cell_name(vocab, game, cell)
        return f"{entity.name}, {heading(column)}"

    words = []
    if isinstance(vocab, PlainVocab):
        parts = vocab.parts(game, actions)
    else:
        parts = [" " + vocab.spell(game, [action]) for action in actions]
    for t, part in enumerate(parts):
        if not (text := part.strip()):  # A sentence's tag writes nothing.
            continue
        origin = f"copied from {name(sources[t])}" if sources[t] >= 0 else "generated"
        notes = [
            f"“{text}” was {origin}; p(copy) = {p_copy[t]:.2f}.",
            f"Most attention: {name(int(attention[t].argmax()))}, {attention[t].max():.2f}.",
        ]
        cells, rows = attention[t].flatten().tolist(), attention[t].sum(dim=-1).tolist()
        lights = {f"cell-{i}": weight for i, weight in enumerate(cells) if weight > 0.001}
        lights |= {f"row-{i}": weight for i, weight in enumerate(rows)}
        words.append(
            Word(text, ["copied"] if sources[t] >= 0 else [], notes, lights, part[0] == " ")
        )
    chosen = memory.chosen.flatten().nonzero()[:, 0].tolist() if model.config.selection else []
    return Summary(words, add_verdicts(vocab, game, words), chosen)


def check_text(vocab: TableVocab, game: Table, text: str) -> Summary:
    """Any text, with the fact checker's verdicts in place of the decoder's attention."""
    words = [Word(word, [], [], {}) for word in text.split()]
    counts = add_verdicts(vocab, game, words)
    for word in words:
        if not word.notes:
            word.notes.append("The checker found no fact in this word.")
    return Summary(words, counts, ())


def add_verdicts(vocab: TableVocab, game: Table, words: list[Word]) -> str:
    """Mark the word that ends each claim, in place. Returns the checker's tally."""
    # A copied cell such as "New York" is one word here, and two tokens to the checker. A plain
    # table's "York." is the other way round, and its mark goes on the part that was copied.
    word_of: list[Word] = []
    for word in words:
        joined = bool(word_of) and not word.spaced
        if joined and "copied" in word.classes:
            word_of[-1] = word
        word_of += [word] * (len(word.text.split()) - joined)
    text = "".join(" " * word.spaced + word.text for word in words)
    if isinstance(vocab, PlainVocab):
        sentences = vocab.slots.check(game, text)
    else:
        sentences = list(check_sentences(cast(Game, game), text))
    for sentence in sentences:
        if not sentence.claims:
            for word in word_of[sentence.start : sentence.end]:
                word.classes.append("unread")
        # One word can end several claims, as "98-70" does. Its mark is the worst of their verdicts.
        for claim in sorted(sentence.claims, key=lambda c: list(MARKS).index(c.correct)):
            word = word_of[claim.end - 1]
            word.notes.append(f"Fact check, {verdict(claim)}.")
            if set(word.classes).isdisjoint(MARKS.values()):
                word.classes.append(MARKS[claim.correct])
            if not word.lights:
                word.lights.update(claimed_cell(vocab, game, claim))
    return tally(sentences)


def claimed_cell(vocab: TableVocab, game: Table, claim: Claim) -> dict[str, float]:
    """Lights for the row that a claim is about, and for its cell if it has one."""
    for row, entity in enumerate(game.entities):
        if entity.name == claim.entity or not game.entities[1:]:
            lights = {f"row-{row}": 1.0}
            if (column := re.sub("^(PLAYER|CELL)-", "", claim.type)) in vocab.columns_of(entity):
                lights[f"cell-{cell_number(vocab, game, row, column)}"] = 1.0
            return lights
    return {}


def prose(
    summary: Summary, changed: Collection[int] = (), mark: str = "ins", cells: Collection[int] = ()
) -> Element:
    """The text. Each of the `changed` words is a `mark` element: del in the old, ins in the new.

    cells: those that were edited. A number that is read from one gets a frame.
    """
    parts = list[Child]()
    for i, word in enumerate(summary.words):
        is_number = any(number_at([token], 0) is not None for token in tokenize(word.text))
        classes = word.classes + ["number"] * is_number
        if is_number and any(word.lights.get(f"cell-{c}", 0) > 0.5 for c in cells):
            classes.append("edited")
        name = mark if i in changed else "span"
        element = tag(name, word.text, class_=" ".join(classes))
        parts += [
            " " * (word.spaced and i > 0),
            pointable(element, " ".join(word.notes), word.lights),
        ]
    return tag("p", parts, class_="text keys", id="old" if mark == "del" else "summary")


def old_and_new(old: Summary, new: Summary, cells: Collection[int]) -> Element:
    removed, added = changes(*([word.text for word in summary.words] for summary in (old, new)))
    moved = f"{len(added)} new words of {len(new.words)}" if removed or added else "the same"
    before = prose(old, removed, "del", cells), about(old.tally, ", by the old numbers.")
    after = prose(new, added, "ins", cells), about(new.tally, ".")
    panels = [
        tag("div", tag("h3", "Before"), tag("div", before), class_="before"),
        tag("div", tag("h3", f"After: {moved}"), tag("div", after)),
    ]
    return tag("div", panels, class_="texts")


def paste_box(pasted: str, summary: Summary) -> Element:
    hint = "Paste or type a summary of this table, in the language of the run."
    box = tag("textarea", pasted, name="pasted", id="pasted", placeholder=hint, aria_label=hint)
    box.set("rows", "4")
    parts = [box, tag("div", button("Check it", "check"), class_="controls")]
    if summary.words:
        whose = "Your summary" if pasted.strip() else "The human's summary, from the data"
        parts += [about(tag("b", whose), f": {summary.tally}."), prose(summary)]
    return tag("div", parts)


# ---- The table


def heading(column: str) -> str:
    own = column.removeprefix("TEAM-")
    return HEADINGS.get(own, own.replace("_", " "))


def usual_place(column: str) -> int:
    own = column.removeprefix("TEAM-")
    return list(HEADINGS).index(own) if own in HEADINGS else len(HEADINGS)


def groups_of(game: Table) -> list[tuple[str, list[int]]]:
    """The name and the rows of each group. Those of a game are its sides, each under its team."""
    if isinstance(game, Game):
        rows = range(len(game.entities))
        return [(t.name, [i for i in rows if game.entities[i].home == t.home]) for t in game.teams]
    groups = defaultdict(list)
    for i, row in enumerate(game.entities):
        groups[row.group].append(i)
    return list(groups.items())


def blocks_of(game: Table) -> list[tuple[str, list[int]]]:
    """The title and the rows of each table to draw. A game's visitors come first, as is usual."""
    if isinstance(game, Game):
        return [("Teams", [1, 0]), *((name, rows[1:]) for name, rows in groups_of(game)[::-1])]
    return groups_of(game)


def box_score(
    vocab: TableVocab, game: Table, chosen: Collection[int],
    editable: dict[tuple[int, str], str], edits: Edits,
) -> Iterator[Element]:  # fmt: skip
    """The tables of `blocks_of`. A lone row is turned on its side, so that it fits."""
    changed = {(row, column) for row, column, _ in edits}

    def cell(row: int, column: str) -> Element:
        entity = game.entities[row]
        number = cell_number(vocab, game, row, column)
        value = "" if entity.cells.get(column, MISSING) == MISSING else entity.cells[column]
        content: Child = value
        if field := editable.get((row, column)):
            content = tag(
                "input", name=field, id=field, value=value, autocomplete="off", tabindex=-1,
                inputmode="decimal" if isinstance(game, Game) else None,
                aria_label=f"{entity.name}, {heading(column)}",
                style=f"--digits: {len(value)}",
            )  # fmt: skip
        classes = "chosen " * (number in chosen) + "edited" * ((row, column) in changed)
        name = "span" if column in NAME_COLUMNS else "td"
        return tag(name, content, id=f"cell-{number}", class_=classes)

    if not game.entities[1:]:
        head = tag("tr", tag("th", "column", scope="col"), tag("th", "value", scope="col"))
        columns = vocab.columns_of(game.entities[0])
        lines = [tag("tr", tag("th", heading(c), scope="row"), cell(0, c)) for c in columns]
        yield tag("table", tag("thead", head), tag("tbody", lines), class_="box")
        return
    for title, rows in blocks_of(game):
        if not rows:
            continue
        columns = vocab.columns_of(game.entities[rows[0]])
        names = [column for column in NAME_COLUMNS if column in columns]
        others = sorted((column for column in columns if column not in names), key=usual_place)
        head = tag("tr", (tag("th", h, scope="col") for h in [title, *map(heading, others)]))
        lines = []
        for i in rows:
            # The model reads and copies names as cells, so the row's heading is made of those.
            # They may lack the end of a long name, such as Luc Mbah a Moute's.
            entity = game.entities[i]
            shown = " ".join(entity.cells[c] for c in names)
            rest = entity.name.partition(shown)[2] if shown else entity.name
            name = tag("th", ([cell(i, c), " "] for c in names), rest, id=f"row-{i}", scope="row")
            lines.append(tag("tr", name, (cell(i, column) for column in others)))
        yield tag("table", tag("thead", head), tag("tbody", lines), class_="box")


# ---- The encoder: the entity graph and the two rankings


def encoder_sections(model: TableModel, game: Table) -> Iterator[Element]:
    batch = collate([model.vocab.encode(game)], device_of(model))
    # Hooks note what passes through each GatedGAT layer, so the model needs no code for this page.
    seen: list[Any] = []  # (the layer, its inputs)
    gates: list[Tensor] = []
    hooks = []
    for layer in (m for m in model.encoder.modules() if isinstance(m, GatedGAT)):
        hooks.append(layer.register_forward_pre_hook(lambda *call: seen.append(call)))
        hooks.append(layer.gate.register_forward_hook(lambda *call: gates.append(call[2])))
    try:
        encoded = model.encoder(batch)
    finally:
        for hook in hooks:
            hook.remove()

    if seen and batch.edges.any():
        whom = "the other rows of its group"
        whom = "its team and its team-mates" if isinstance(game, Game) else whom
        explanation = (
            f"The Reasoning Module, eq. 7 to 10, lets each entity hear from {whom}. Point at a "
            "name: the thicker an edge, the more it attends to that neighbour, averaged over the "
            "heads. The dot is its mean gate: a full one keeps what it knew, and an empty one "
            "takes what it hears."
        )
        graphs = (graph(game, n, layer, inputs, gates[n]) for n, (layer, inputs) in enumerate(seen))
        yield section("The entity graph", explanation, tag("div", graphs, class_="beside"))
    if model.nr or model.ir:
        explanation = (
            "The paper's two auxiliary tasks make the encoder learn which numbers are large. In "
            "each, a pointer network (eq. 14 and 15) sorts cells from their vectors alone. Neither "
            "is used in writing. The worst mistakes come first, and ✗ marks a wrong place."
        )
        panels = tag("div", rankings(model, game, batch, encoded), class_="beside")
        yield section("The rankings", explanation, panels)


def graph(
    game: Table, n: int, layer: GatedGAT, inputs: tuple[Tensor, ...], gate: Tensor
) -> Element:
    """Layer n of the GatedGAT: the groups stand in two columns of names, joined by arcs."""
    nodes, edges = inputs
    query, key = layer.attention.queries(nodes), layer.attention.keys_and_values(nodes)[0]
    alpha = attention_weights(query, key, edges.unsqueeze(1))[0].mean(dim=0).tolist()  # (R, R)
    kept = gate[0].sigmoid().mean(dim=-1).tolist()
    sides = [[i for _, rows in groups_of(game)[side::2] for i in rows] for side in (0, 1)]
    line_of = {i: line for side in sides for line, i in enumerate(side)}
    height = max(map(len, sides))

    arcs, names = [], []
    for i, line in line_of.items():
        entity, neighbours = game.entities[i], edges[0, i].nonzero().flatten().tolist()
        for j in (j for j in neighbours if j > i):
            # The drawing is 2 wide, with the first side at 0. The longer an arc, the more it bows.
            x, far_x = (0 if k in sides[0] else 2 for k in (i, j))
            bow = x + (1 - x) * 1.9 * (abs(line - line_of[j]) / height) ** 0.6
            arc = f"M{x} {line}Q{bow:.2f} {(line + line_of[j]) / 2} {far_x} {line_of[j]}"
            arcs.append(tag("path", id=f"edge-{n}-{i}-{j}", class_="edge", d=arc))
        top = sorted(neighbours, key=lambda j: -alpha[i][j])[:3]
        heard = ", ".join(f"{game.entities[j].name} {alpha[i][j]:.2f}" for j in top)
        note = f"Layer {n + 1}, {entity.name}: mean gate {kept[i]:.2f}. Attends most to {heard}."
        lights = {f"edge-{n}-{min(i, j)}-{max(i, j)}": alpha[i][j] for j in neighbours}
        lights |= {f"node-{n}-{j}": alpha[i][j] for j in neighbours}
        classes = "node" + " home" * (i in sides[0]) + " head" * getattr(entity, "is_team", False)
        style = f"grid-row: {line + 1}; --gate: {kept[i]:.0%}"
        name = tag("div", entity.name, id=f"node-{n}-{i}", class_=classes, style=style)
        names.append(pointable(name, note, lights))
    svg = tag(
        "svg", arcs, viewBox=f"0 -0.5 2 {height}", preserveAspectRatio="none",
        style=f"grid-row: 1 / span {height}", aria_hidden="true",
    )  # fmt: skip
    return tag("figure", tag("h3", f"Layer {n + 1}"), tag("div", svg, names, class_="graph keys"))


def rankings(model: TableModel, game: Table, batch: Example, encoded: Encoded) -> Iterator[Element]:
    """Every column and every row, as its pointer network sorts it and as it should be."""
    config, vocab, ranks = model.config, model.vocab, column_ranks(batch).flatten().tolist()
    # Given each cell's number in place of its vector, training's sets say which cells they hold.
    cells = torch.arange(len(ranks), device=batch.column.device).view(*batch.column.shape, 1)

    def in_column(cell: int) -> tuple[str, str]:
        entity, column = cell_name(vocab, game, cell)
        titles = (title for title, rows in blocks_of(game) if cell // vocab.width in rows)
        group = next(titles) if isinstance(game, Game) else "All rows"
        return f"{group}, {heading(column)}", f"{entity.name} {entity.cells[column]}"

    def in_row(cell: int) -> tuple[str, str]:
        entity, column = cell_name(vocab, game, cell)
        return entity.name, f"{heading(column)} #{ranks[cell] + 1}"

    if model.nr:
        sets = number_sets(batch, cells, config.nr_order)
        found = sorted_sets(model.nr, sets, encoded.by_column, in_column)
        yield ranking("NR, Number Ranking", "It sorts each column by value.", list(found))
    if model.ir:
        sets = importance_sets(batch, cells, config.ir_order)
        found = sorted_sets(model.ir, sets, encoded.by_row, in_row)
        task = "It sorts each row by rank in the column, where #1 is the largest."
        yield ranking("IR, Importance Ranking", task, list(found))


def sorted_sets(
    pointer: PointerNetwork, groups: list[Sets], vectors: Tensor,
    names: Callable[[int], tuple[str, str]],
) -> Iterator[tuple[int, Element]]:  # fmt: skip
    """Each set's count of wrong places, and its orders. `names` names a cell's set and the cell."""
    for items, keys, mask, _ in groups:
        if not len(items):
            continue
        cells = items[..., 0]  # (S, N)
        orders = pointer.predict(vectors.flatten(0, 2)[cells], mask).tolist()
        for order, cell, key, size in zip(
            orders, cells.tolist(), keys.tolist(), mask.sum(dim=1).tolist(), strict=True
        ):
            predicted = order[:size]
            true = sorted(predicted, key=key.__getitem__)  # It is stable, so ties are no mistake.
            wrong = [key[a] != key[b] for a, b in zip(predicted, true, strict=True)]
            labels = {k: names(cell[k])[1] for k in predicted}
            lines = [order_line("Model", [labels[k] for k in predicted], wrong)]
            if any(wrong):
                lines.append(order_line("True", [labels[k] for k in true], [False] * size))
            title = tag("b", names(cell[predicted[0]])[0])
            yield sum(wrong), tag("div", title, lines, class_="ranking")


def order_line(title: str, labels: list[str], wrong: list[bool]) -> Element:
    pairs = enumerate(zip(labels, wrong, strict=True))
    items = ((" · " * (i > 0), tag("span", text, class_="false" * bad)) for i, (text, bad) in pairs)
    return tag("div", tag("i", f"{title}: "), items)


def ranking(title: str, task: str, sets: list[tuple[int, Element]]) -> Element:
    worst_first = [element for _, element in sorted(sets, key=lambda found: -found[0])]
    mistaken = sum(wrong > 0 for wrong, _ in sets)
    shown, rest = worst_first[:SETS_SHOWN], worst_first[SETS_SHOWN:]
    more = tag("summary", f"{len(rest)} more, {max(mistaken - SETS_SHOWN, 0)} with a mistake")
    return tag(
        "div",
        tag("h3", f"{title}: {len(sets) - mistaken} of {len(sets)} wholly right"),
        about(task),
        shown,
        tag("details", more, rest) if rest else None,
    )
