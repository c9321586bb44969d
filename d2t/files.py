"""Reading users' files, and writing ours so that a crash never leaves half of one."""

import contextlib
import json
import os
import re
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

MAX_BYTES = 2**30  # twenty times RotoWire
MAX_LINE = 100_000  # characters in a text that is scored; comparing two is quadratic


class UserError(Exception):
    """Something the user can put right. The message names the file, the place and the fix."""


def check_size(size: int, name: object) -> None:
    """Refuse an oversized input before any of it is read."""
    if size > MAX_BYTES:
        raise UserError(f"{name}: larger than the limit of {MAX_BYTES >> 20} MiB; split it")


def decode(data: bytes, name: object, encoding: str | None = "utf-8") -> str:
    """Turn bytes into text, without the byte-order mark that Windows editors add.

    encoding: None for a file that is always UTF-8.
    """
    try:
        return data.decode(encoding or "utf-8").removeprefix("\ufeff")
    except UnicodeError as error:
        more = " or give --encoding" if encoding else ", as --encoding is not for it"
        raise UserError(f"{name}: cannot be read ({error}); save it as UTF-8{more}") from None
    except LookupError:
        raise UserError(f"--encoding {encoding}: unknown; try utf-16, cp1252 or gb18030") from None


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
    """Exactly `count` lines, one for each of `what`."""
    lines = read_lines(path, encoding)
    if len(written := [line for line in lines if line.strip()]) == count:
        return written  # any blank lines only set the texts apart
    if len(lines) < count or any(line.strip() for line in lines[count:]):
        raise UserError(
            f"{path}: has {len(lines)} lines, but there are {count} {what}; give one text a line"
        )
    return lines[:count]


def json_values(text: str, name: object) -> Iterator[Any]:
    """The values in a text, one after another: one for JSON, many for JSON Lines."""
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
        draft.replace(path)
    except OSError as error:
        raise UserError(f"{path}: cannot be written ({error.strerror})") from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
