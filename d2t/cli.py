"""What the scripts share: notes go to stderr, and a user's mistake is one line and status 2."""

import argparse
import io
import logging
import re
import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from d2t.config import TrainConfig, add_flags, default_preset, with_flags
from d2t.files import UserError

Item = TypeVar("Item")


class Parser(argparse.ArgumentParser):
    """argparse, without the screenful of usage before each error."""

    def __init__(self, **options: Any) -> None:
        super().__init__(formatter_class=argparse.RawDescriptionHelpFormatter, **options)

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}; see {self.prog} --help")

    def add_encoding(self) -> None:
        self.add_argument("--encoding", default="utf-8", help="of the input files (default: utf-8)")

    def add_device(self) -> None:
        self.add_argument(
            "--device",
            choices=["auto", "cpu", "cuda"],
            default="auto",
            help="auto (the default) is CUDA when present",
        )


def training_arguments(
    description: str, presets: Mapping[str, TrainConfig], real: str
) -> argparse.Namespace:
    """The flags of a training script. `real` names its paper's data set."""
    parser = Parser(description=description)
    parser.add_argument("--data", help=f"toy (the default), {real}, or a path; see docs/data.md")
    parser.add_argument("--preset", choices=presets, help="default: tiny for the toy, else small")
    parser.add_argument("--out", type=Path, metavar="RUN", help="default: a new folder in runs/")
    parser.add_argument("--resume", action="store_true", help="continue a run that was stopped")
    parser.add_device()
    parser.add_encoding()
    add_flags(parser, type(presets["paper"]))
    args = parser.parse_args()
    if not args.resume:  # a bad value is reported now, before torch has loaded
        with_flags(presets[args.preset or default_preset(args.data or "toy")], args)
    return args


def pick(items: list[Item], index: int) -> Item:
    if not 0 <= index < len(items):
        raise UserError(f"--index {index}: choose from 0 to {len(items) - 1}")
    return items[index]


def command(main: Callable[[], None]) -> Callable[[], NoReturn]:
    """Decorate a script's `main`, so that it is the same from a checkout and when installed."""
    return partial(run, main)


def run(main: Callable[[], None]) -> NoReturn:
    """Call a script's `main` and turn its outcome into an exit status."""
    logging.basicConfig(format="%(message)s", stream=sys.stderr)
    logging.getLogger("d2t").setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # a redirected stdout on Windows is not
    try:
        main()
    except BrokenPipeError:  # the reader, such as `head`, has all it wants
        sys.exit(0)
    except (UserError, OSError) as error:
        message = str(error)
        if isinstance(error, OSError) and error.filename:
            message = f"{error.filename}: {error.strerror}; check the path"
        print("error:", *message.splitlines(), file=sys.stderr)
        sys.exit(2)
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not re.search(
            "(out of|allocate) memory", str(error)
        ):
            raise
        print("error: out of memory; lower --batch-size, or split the input", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
    sys.exit(0)
