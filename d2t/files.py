"""Reading users' files and data sets, and writing ours so that a crash never leaves half of one."""

import contextlib
import csv
import hashlib
import http.client
import io
import json
import logging
import os
import random
import re
import time
import urllib.request
import uuid
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Generic, TypeVar

log = logging.getLogger(__name__)

MAX_BYTES = 2**30  # twenty times RotoWire
MAX_LINE = 100_000  # characters in a text that is scored; comparing two is quadratic
RETRY_PAUSES = (0.1, 0.2, 0.5, 1, 2, 4, 8)  # seconds between attempts to replace a file
# A JSON escape: a surrogate pair, half of one (the group), or any other.
ESCAPE = re.compile(r"\\(?:ud[89ab]..\\ud[c-f]..|(ud[89a-f]..)|.)", re.IGNORECASE)


class UserError(Exception):
    """Something the user can put right. The message names the file, the place and the fix."""


def check_size(size: int, name: object) -> None:
    """Refuse an oversized input before any of it is read."""
    if size > MAX_BYTES:
        raise UserError(f"{name}: larger than the limit of {MAX_BYTES >> 20} MiB; split it")


def decode(data: bytes, name: object, encoding: str | None = "utf-8") -> str:
    """Turn bytes into text, without the byte-order mark that Windows editors add.

    encoding: of a file that does not show its own, as UTF-16 does. None if no flag sets it.
    """
    shown = json.detect_encoding(data)
    given = encoding if encoding and encoding != "utf-16" else "utf-8"
    try:
        text = data.decode(given if shown == "utf-8" else shown)
        text.encode()  # A few codecs let half of a surrogate pair through, and this refuses it.
        return text.removeprefix("\ufeff")
    except UnicodeError as error:
        more = " or give --encoding" if encoding else ", as --encoding is not for it"
        raise UserError(f"{name}: cannot be read ({error}); save it as UTF-8{more}") from None
    except LookupError:
        raise UserError(f"--encoding {encoding}: unknown; try cp1252 or gb18030") from None


def read_text(path: Path, encoding: str | None = None) -> str:
    check_size(path.stat().st_size, path)
    return decode(path.read_bytes(), path, encoding)


def read_lines(path: Path, encoding: str = "utf-8") -> list[str]:
    """One text a line. Empty lines are kept: a system that wrote nothing must be scored for it."""
    text = read_text(path, encoding)
    # Not str.splitlines, which also cuts at form feeds and U+2028 and would shift the lines.
    lines = re.split(r"\r\n|\r|\n", text)
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_LINE:
            raise UserError(
                f"{path}, line {number}: over the limit of {MAX_LINE} characters; split it"
            )
    return lines if lines[-1] else lines[:-1]


def read_texts(path: Path, count: int, what: str, encoding: str) -> list[str]:
    """Exactly `count` texts, one for each of `what`.

    A blank line is either spacing or an empty text. The wrong guess would pair every later text
    with another's reference, so a file that can be read in both ways is refused.
    """
    lines = read_lines(path, encoding)
    written = [i for i, line in enumerate(lines) if line.strip()]
    stride = written[1] - written[0] if len(written) > 1 else len(lines)
    evenly = all(divmod(i, stride) == (n, written[0]) for n, i in enumerate(written))
    if len(written) == count and evenly:
        return [lines[i] for i in written]  # Blank lines only end the file, or space it evenly.

    blank = [number for number, line in enumerate(lines[:count], 1) if not line.strip()]
    if len(lines) == count or written[-1:] == [count - 1]:
        log.warning(
            "%s: %d of the texts are empty, the first on line %d", path, len(blank), blank[0]
        )
        return lines[:count]
    problem = f"{path}: has {len(lines)} lines, but there are {count} {what}"
    if blank and len(lines) > count:
        problem += f", and the blank line {blank[0]} may or may not be an empty text"
    raise UserError(f"{problem}; give one text a line, and a blank line only for an empty text")


def json_values(text: str, name: object) -> Iterator[Any]:
    """The values in a text, one after another: one for JSON, many for JSON Lines."""
    if half := next((escape for escape in ESCAPE.finditer(text) if escape[1]), None):
        line = text.count("\n", 0, half.start()) + 1
        near = text[max(half.start() - 20, 0) : half.end()]
        raise UserError(
            f"{name}, line {line}: {near!r} ends in half a character (a lone surrogate); remove it"
        )
    decoder, content, position = json.JSONDecoder(), re.compile(r"\S"), 0
    while start := content.search(text, position):
        try:
            value, position = decoder.raw_decode(text, start.start())
        except ValueError as error:
            at = getattr(error, "pos", start.start())
            raise UserError(
                f"{name}: not valid JSON ({error}) near {text[max(at - 10, 0) : at + 20]!r}; is it "
                "whole, and free of comments, code fences and trailing commas?"
            ) from None
        except RecursionError:
            raise UserError(f"{name}: nested far too deeply to be a data file") from None
        yield value


def json_object(path: Path) -> dict[str, Any]:
    """A file that holds one JSON object."""
    value = next(json_values(read_text(path), path), None)
    if not isinstance(value, dict):
        raise UserError(f"{path}: does not hold a JSON object; is it the right file, and whole?")
    return value


def check_output(output: Path | None, *inputs: Path) -> None:
    """Refuse, before the work starts, to write over a folder, an input, or a run's own files."""
    if output is None or not output.exists():
        return
    if output.is_dir():
        raise UserError(f"{output}: is a folder; give --output a file name")
    for path in inputs:
        in_run = (
            output.suffix in (".pt", ".json", ".jsonl")
            and output.resolve().parent == path.resolve()
        )
        if in_run or output.resolve() == path.resolve():
            raise UserError(f"{output}: is an input of this command; give another --output")


def write_atomic(path: Path, data: bytes | str) -> None:
    """Write beside the target, then rename: readers see the old file or the new, never a part."""
    content = data.encode() if isinstance(data, str) else data
    if path.is_char_device() or path.is_fifo():  # such as /dev/stdout, which must not be replaced
        path.write_bytes(content)
        return
    path = path.resolve()  # write through a link, not over it
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())  # or a power cut could keep the name and lose the content
        # Windows refuses while another program, such as a virus scanner, has either file open.
        for pause in RETRY_PAUSES:
            with contextlib.suppress(PermissionError):
                draft.replace(path)
                return
            time.sleep(pause)
        draft.replace(path)
    except OSError as error:
        raise UserError(f"{path}: cannot be written ({error.strerror})") from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


# ---- Reading a CSV file as spreadsheets save it.

HEADER_WITHIN = 20  # rows


def filled(row: list[str]) -> set[int]:
    return {i for i, cell in enumerate(row) if cell.strip()}


def heads(row: list[str], below: list[list[str]]) -> bool:
    """Whether a row names every column that has cells below it. A title does not.

    The first column may have no name, since that is how pandas and R save their row numbers.
    """
    below = [other for other in below if filled(other)]
    used = set().union(*map(filled, below))
    split = [len(other) > 1 for other in below]
    return len(filled(row)) > 1 and used - {0} <= filled(row) and all(split[:3])


def find_header(text: str, required: list[str]) -> tuple[str, int] | None:
    """The separator, and the index of the first row that names the required columns.

    If none are required, it is the first row that looks like a header, under any separator.
    """
    found = []
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(text[:100_000], newline=""), delimiter=separator)
        rows = list(islice(reader, 2 * HEADER_WITHIN))
        for index, row in enumerate(rows[:HEADER_WITHIN]):
            names = {cell.strip().lower() for cell in row}
            if set(required) <= names if required else heads(row, rows[index + 1 :][:10]):
                # A file's last row heads nothing, and so fits under any separator.
                found.append((index + 1 == len(rows), index, -len(row), separator))
    return (min(found)[3], min(found)[1]) if found else None


def read_rows(text: str, name: object, required: list[str]) -> list[tuple[str, dict[str, str]]]:
    """Each row that is not blank, as (its place, for messages; its cells by lower-case column)."""
    csv.field_size_limit(MAX_BYTES)
    found = find_header(text, required)
    if not required and (not found or found[1] + 1 >= len(text.strip().splitlines())):
        found = ",", 0  # A file of one column, or one whose fault the next lines will name.
    if not found:
        raise UserError(f"{name}: needs a header row with the columns {' and '.join(required)}")
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=found[0], strict=True)
    rows = []
    try:
        header = [cell.strip().lower() for cell in next(islice(reader, found[1], None), [])]
        if twice := [c for c in required or header if c and header.count(c) > 1]:
            raise UserError(f"{name}: has two columns called {twice[0]}; rename one")
        for number, cells in enumerate(reader, found[1] + 2):
            place, cells = f"{name}, row {number}", [cell.strip() for cell in cells]
            if any(cells[len(header) :]):
                raise UserError(
                    f"{place}: has more cells than the header; quote texts with {found[0]!r}"
                )
            if any(cells) and not cells[0].startswith("```"):  # Pasted text may have a code fence.
                row = dict.fromkeys(header, "") | dict(zip(header, cells, strict=False))
                if empty := [column for column in required if not row[column]]:
                    raise UserError(
                        f"{place}: its {empty[0]} is empty; fill it in, or remove the row"
                    )
                rows.append((place, {column: cell for column, cell in row.items() if column}))
    except csv.Error as error:
        raise UserError(
            f"{name}, line {reader.line_num}: broken CSV ({error}); is it whole?"
        ) from None
    if not rows:
        raise UserError(f"{name}: has a header but no rows" if header else f"{name}: is empty")
    return rows


# ---- Fetching a public data set: pinned to one version, verified, and saved whole or not at all.


def data_folder() -> Path:
    """Where named data sets live."""
    return Path(os.environ.get("D2T_DATA") or "data")


def blob_id(data: bytes) -> str:
    """The checksum that git, and so GitHub, publishes for a file."""
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


def fetch_bytes(url: str, advice: str, optional: bool = False) -> bytes:
    """The whole of what `url` serves. If it is `optional` and the server lacks it, nothing."""
    log.info("downloading %s", url)
    try:
        with urllib.request.urlopen(url, timeout=60) as response:
            return response.read()
    except (OSError, http.client.HTTPException) as error:
        if optional and getattr(error, "code", None) in (403, 404):
            return b""
        raise UserError(f"the download failed ({error!r}); {advice}") from None


@dataclass(frozen=True)
class Download:
    """A published file, and the hash by which git knows it."""

    url: str
    blob_id: str
    folder: str = ""  # within the data folder

    def fetch(self) -> Path:
        """Return the verified file in the data folder, downloading it first if it is absent."""
        path = data_folder() / self.folder / self.url.rsplit("/", 1)[-1]
        if path.exists():
            if blob_id(path.read_bytes()) != self.blob_id:
                raise UserError(f"{path}: not the published file; delete it and try again")
            return path

        by_hand = f"download {self.url} yourself and put it at {path}"
        data = fetch_bytes(self.url, by_hand)
        if blob_id(data) != self.blob_id:
            raise UserError(f"the download was cut short or altered; try again, or {by_hand}")
        write_atomic(path, data)
        return path


# ---- The three splits of a data set: how they are held, and made when a file has none.

SPLITS = ("train", "valid", "test")
SPLIT_NAMES = {name: name for name in SPLITS} | dict.fromkeys(["dev", "val", "validation"], "valid")
Item = TypeVar("Item")


@dataclass
class Dataset(Generic[Item]):
    """Tables, or pairs of news and report, by split: `data["valid"]` is a list of them."""

    source: str  # a name or an absolute path, which `--data` would accept again
    splits: dict[str, list[Item]]

    def __contains__(self, split: str) -> bool:
        return bool(self.splits.get(split))

    def __getitem__(self, split: str) -> list[Item]:
        if split not in self:
            raise UserError(
                f"{self.source}: has no {split} split; add {split}.json to a folder, or to a CSV "
                f"some rows with {split} in the split column"
            )
        return self.splits[split]

    def content(self, splits: tuple[str, ...]) -> bytes:
        """What `fingerprint` hashes. Saved runs hold that hash, so this must never change."""
        return repr([self.splits[split] for split in splits]).encode()

    def fingerprint(self, *splits: str) -> str:
        return hashlib.sha256(self.content(splits)).hexdigest()[:16]


def divide(
    items: list[Item], key: Callable[[Item], Hashable], seed: int, name: str
) -> dict[str, list[Item]]:
    """80/10/10 at random. Items with one key stay together, or the scores would flatter."""
    keys = list(dict.fromkeys(map(key, items)))
    if len(keys) < 3:
        raise UserError(f"{name}: needs at least 3 different examples, to be split in 3")
    random.Random(seed).shuffle(keys)
    tenth = max(1, len(keys) // 10)
    held_out = {k: SPLITS[1 + i // tenth] for i, k in enumerate(keys[: 2 * tenth])}
    return {s: [item for item in items if held_out.get(key(item), "train") == s] for s in SPLITS}


def by_split_column(items: list[Item], marks: list[tuple[str, str]]) -> dict[str, list[Item]]:
    """The splits that a file names.  marks: each item's place, and its cell of the split column."""
    splits: dict[str, list[Item]] = {split: [] for split in SPLITS}
    for item, (place, mark) in zip(items, marks, strict=True):
        if mark.lower() not in SPLIT_NAMES:
            raise UserError(f"{place}: its split is {mark[:20]!r}; use train, valid or test")
        splits[SPLIT_NAMES[mark.lower()]].append(item)
    return splits


# ---- Which paper some data is for.

REPORT_TOYS = ("toy-topics", "toy-reports")


def is_report_data(data: str, encoding: str = "utf-8") -> bool:
    """Whether this names pairs of news and report: one of ours, or a CSV with a news column."""
    if Path(data).suffix.lower() in (".csv", ".tsv"):
        return bool(find_header(read_text(Path(data), encoding), ["news"]))
    return data in (*REPORT_TOYS, "news-reports")
