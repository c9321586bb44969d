"""Tables as people hold them: reading CSV and JSON Lines into rows of named cells.

A file is a list of *records*, which are its rows or its objects. One record is one table:

    city,high,low,text
    Leeds,12,4,"Leeds will reach 12 degrees, with a low of 4."

Or the records that share an id are one table, and a group says which of its rows are related:

    id,group,shop,sales,text
    1,north,Leeds,30,"Leeds sold the most, 30."
    1,north,York,12,

A game is one kind of table, and `table_games` is its adapter.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from statistics import fmean
from typing import Any, NamedTuple

from d2t.files import UserError, json_values, read_rows
from d2t.prose import count_han

MISSING = "N/A"
# Attention compares all pairs of rows and of columns, so their numbers are limited.
MAX_ROWS, MAX_COLUMNS, MAX_TOKENS = 100, 100, 5000
MAX_CHARACTERS = 4 * MAX_TOKENS  # in a cell or a text

TEXT_NAMES = re.compile(
    r"(texts?|summary|description|refs?|reference|target|output|sentence|caption|recap|report)"
)
ID_NAMES = re.compile(r"id|(table|game|match)([ _-]?id)?")
PROSE = 4  # words, on average, from which a column might be the text
SLOT = re.compile(r"\s*([^\[\],]+)\[([^\[\]]*)\]\s*(?:,|$)")  # as in name[The Mill], area[east]

Record = tuple[str, dict[str, str]]  # its place, for messages, and its cells by lower-case column


@dataclass
class Row:
    """One entity of a table."""

    name: str
    cells: dict[str, str]  # column -> value
    group: str = field(default="", kw_only=True)  # The rows of one group are joined in the graph.


@dataclass
class Table:
    """What a text is written about, and the texts that people wrote."""

    entities: Sequence[Row]
    place: str  # the file and the table's place in it, for messages
    references: list[str] = field(default_factory=list, kw_only=True, repr=False, compare=False)
    split: str = field(default="", kw_only=True)  # as its file's split column has it

    def identity(self) -> tuple[object, ...]:
        """What two entries share when they describe the same thing."""
        return tuple((row.group, *sorted(row.cells.items())) for row in self.entities)

    def columns(self) -> set[str]:
        return {column for row in self.entities for column in row.cells}

    def title(self) -> str:
        """All the cells, listed."""
        rows = ([f"{c}: {value}" for c, value in row.cells.items()] for row in self.entities)
        return "; ".join(map(", ".join, rows))


class Roles(NamedTuple):
    """The columns that have a special meaning. An empty name is none, or is yet to be found."""

    text_column: str = ""
    id_column: str = ""
    group_column: str = ""

    @classmethod
    def of(cls, settings: object) -> "Roles":
        """Those of a config, or of a command's flags."""
        return cls(*(column_name(getattr(settings, role, "")) for role in cls._fields))


# ---- From a file to records


@lru_cache(maxsize=1024)
def column_name(name: str) -> str:
    return " ".join(name.lower().split())


def cell_text(value: Any, place: str, column: str) -> str:
    """A value as it is to be copied, or nothing if it is missing. JSON's 12.0 is 12."""
    if isinstance(value, list | dict):
        raise UserError(f"{place}: its {column} holds a list or an object; give one value")
    if isinstance(value, bool):
        return str(value).lower()
    if value is None or (isinstance(value, float) and value != value):
        return ""
    text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    if len(text) > MAX_CHARACTERS:
        raise UserError(f"{place}: its {column} is over the limit of {MAX_CHARACTERS} characters")
    return "" if text.strip().upper() in (MISSING, "#N/A", "NAN") else " ".join(text.split())


def is_json(text: str, name: object = "") -> bool:
    begins = re.match(r'\s*(\{|\[\s*([\[\]{"\d]|$))', text)
    return bool(begins) or str(name).lower().endswith((".json", ".jsonl"))


def json_objects(text: str, name: object) -> Iterator[Any]:
    """The items of a JSON list, or the lines of JSON Lines."""
    for value in json_values(text, name):
        yield from value if isinstance(value, list) else [value]


@lru_cache(maxsize=3)  # One command may open a data set several times.
def read_records(text: str, name: object) -> list[Record]:
    """The rows of a CSV, or the objects of a JSON file."""
    found: list[tuple[str, Any]] = []
    if is_json(text, name):
        found += [(f"{name}, item {i}", item) for i, item in enumerate(json_objects(text, name), 1)]
    else:
        found += read_rows(text, name, [])
    records = []
    for place, item in found:
        if not isinstance(item, dict):
            raise UserError(f"{place}: is not a JSON object; see docs/data.md")
        cells = {column_name(c): cell_text(value, place, c) for c, value in item.items()}
        # The E2E challenge packs a whole row into one cell, its "meaning representation".
        if cells.get("mr") and not SLOT.sub("", cells["mr"]):
            cells |= {column_name(c): value.strip() for c, value in SLOT.findall(cells.pop("mr"))}
        if len(cells) > MAX_COLUMNS:
            raise UserError(f"{place}: has more than the limit of {MAX_COLUMNS} columns")
        records.append((place, cells))
    if not records:
        raise UserError(f"{name}: holds no tables; see docs/data.md for the format")
    for column in columns_in(records):  # pandas saves whole numbers as 12.0, if one is missing.
        filled = [cells for _, cells in records if cells.get(column)]
        if all(re.fullmatch(r"-?\d+\.0", cells[column]) for cells in filled):
            for cells in filled:
                cells[column] = cells[column].removesuffix(".0")
    return records


def columns_in(records: list[Record]) -> list[str]:
    return list(dict.fromkeys(column for _, cells in records for column in cells))


# ---- Which column is the text, and which the id


def find_text_column(records: list[Record], name: object, needed: bool) -> str:
    """The one column with a text's name, or else the one that holds prose."""
    columns, words = columns_in(records), {}
    for column in columns:
        values = [cells[column] for _, cells in records[:1000] if cells.get(column)]
        words[column] = fmean([len(v.split()) + count_han(v) / 2 for v in values] or [0])
    prose = [column for column in columns if words[column] >= PROSE]
    named = [column for column in columns if TEXT_NAMES.fullmatch(column) and words[column] >= 2]
    # A file's "description" may be one more cell, so that name alone does not settle it.
    sure = [column for column in named if column in ("text", "ref")]
    candidates = sure or list(dict.fromkeys(named + prose))
    if not needed:
        return sure[0] if sure else named[0] if named else ""
    if len(candidates) == 1 or (len(named) == 1 and max(words, key=words.__getitem__) in named):
        return candidates[0]
    raise UserError(
        f"{name}: cannot tell which column is the text; give --text-column with one of: "
        + ", ".join(candidates or columns)
    )


def is_id(records: list[Record], column: str, text: str) -> bool:
    """Whether some records share this column's value, and those that do share their text too."""
    texts = defaultdict(set)
    for _, cells in records:
        texts[cells.get(column)].add(cells.get(text, ""))
    return len(texts) < len(records) and all(len(own - {""}) <= 1 for own in texts.values())


def find_roles(records: list[Record], name: object, given: Roles, needs_text: bool) -> Roles:
    """The roles that were given, and the rest as the records show them."""
    columns = columns_in(records)
    for role, column in given._asdict().items():
        if column and column not in columns:
            flag = "--" + role.replace("_", "-")
            raise UserError(
                f"{name}: has no column {column} for {flag}; it has {', '.join(columns)}"
            )
    text = given.text_column or find_text_column(records, name, needs_text)
    # With no texts to show it, order_id may as well be a cell that several tables share.
    ids = [c for c in columns if ID_NAMES.fullmatch(c)]
    ids += [c for c in columns if text and re.search(r"[ _-]id$", c)]
    key = given.id_column or next((c for c in ids if is_id(records, c, text)), "")
    return Roles(text, key, given.group_column or ("group" if key and "group" in columns else ""))


# ---- From records to tables


def make_tables(records: list[Record], roles: Roles) -> list[Table]:
    """A table for each id in the order of its first record, or else one for each record."""
    text, key, group = roles
    members: dict[object, list[Record]] = defaultdict(list)
    for number, (place, cells) in enumerate(records):
        if key and not cells.get(key):
            raise UserError(f"{place}: its {key} is empty; every row needs that of its table")
        members[cells[key] if key else number].append((place, cells))

    tables = []
    for own in members.values():
        place, first = own[0]
        if len(own) > MAX_ROWS:
            raise UserError(f"{place}: its table has {len(own)} rows; the limit is {MAX_ROWS}")
        rows = []
        for where, record in own:
            cells = {c: value for c, value in record.items() if value and c not in (text, "split")}
            if not cells:
                raise UserError(f"{where}: has no cell to write about; fill it in, or remove it")
            values = [value for c, value in cells.items() if c not in (key, group)]
            name = max(values, key=lambda value: value[0].isalpha(), default="")
            rows.append(Row(name, cells, group=record.get(group, "")))
        texts = list(dict.fromkeys(record[text] for _, record in own if record.get(text)))
        tables.append(Table(rows, place, references=texts, split=first.get("split", "")))
    return tables


def with_all_references(tables: list[Table]) -> list[Table]:
    """Each distinct table once, with every text that was written about it."""
    distinct: dict[object, Table] = {}
    for table in tables:
        if not table.references:
            raise UserError(
                f"{table.place}: has no text; add one, or give --id-column if several rows share it"
            )
        first = distinct.setdefault((table.split, table.identity()), table)
        if first is not table:
            first.references += table.references
    return list(distinct.values())
