"""Reading a CSV file as spreadsheets save it."""

import csv
import io
from itertools import islice

from d2t.files import MAX_BYTES, UserError

HEADER_WITHIN = 20  # rows


def find_header(text: str, required: list[str]) -> tuple[str, int] | None:
    """The separator, and the index of the first row that names the required columns."""
    for separator in ",;\t|":
        rows = csv.reader(io.StringIO(text[:100_000], newline=""), delimiter=separator)
        for index, row in enumerate(islice(rows, HEADER_WITHIN)):
            if set(required) <= {cell.strip().lower() for cell in row}:
                return separator, index
    return None


def read_rows(text: str, name: object, required: list[str]) -> list[tuple[str, dict[str, str]]]:
    """Each row that is not blank, as (its place, for messages; its cells by lower-case column)."""
    csv.field_size_limit(MAX_BYTES)
    if not (found := find_header(text, required)):
        raise UserError(f"{name}: needs a header row with the columns {' and '.join(required)}")
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=found[0], strict=True)
    rows = []
    try:
        header = [cell.strip().lower() for cell in next(islice(reader, found[1], None))]
        if twice := [column for column in required if header.count(column) > 1]:
            raise UserError(f"{name}: has two columns called {twice[0]}; rename one")
        for number, cells in enumerate(reader, found[1] + 2):
            place, cells = f"{name}, row {number}", [cell.strip() for cell in cells]
            if any(cells[len(header) :]):
                raise UserError(
                    f"{place}: has more cells than the header; quote texts with {found[0]!r}"
                )
            if any(cells):
                row = dict.fromkeys(header, "") | dict(zip(header, cells, strict=False))
                if empty := [column for column in required if not row[column]]:
                    raise UserError(
                        f"{place}: its {empty[0]} is empty; fill it in, or remove the row"
                    )
                rows.append((place, row))
    except csv.Error as error:
        raise UserError(
            f"{name}, line {reader.line_num}: broken CSV ({error}); is it whole?"
        ) from None
    if not rows:
        raise UserError(f"{name}: has a header but no rows")
    return rows
