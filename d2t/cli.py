"""What the scripts share: notes go to stderr, and a user's mistake is one line and status 2."""

import argparse
import io
import logging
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
        self.add_argument(
            "--encoding", default="utf-8", help="of input files not in UTF-8 or UTF-16"
        )

    def add_device(self) -> None:
        self.add_argument(
            "--device",
            choices=["auto", "cpu", "cuda"],
            default="auto",
            help="auto (the default) is CUDA when it works",
        )


def training_arguments(
    description: str, presets: Mapping[str, TrainConfig], real: str, *switches: tuple[str, str]
) -> argparse.Namespace:
    """The flags of a training script. `real` names its paper's data set.

    switches: each flag that is this script's own, and its help.
    """
    parser = Parser(description=description)
    parser.add_argument("--data", help=f"toy (the default), {real}, or a path; see docs/data.md")
    parser.add_argument("--preset", choices=presets, help="default: tiny for the toy, else small")
    parser.add_argument("--out", type=Path, metavar="RUN", help="default: a new folder in runs/")
    parser.add_argument("--resume", action="store_true", help="continue a run, or make it longer")
    for name, description in switches:
        parser.add_argument(name, action="store_true", help=description)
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
        # A redirected stdout on Windows is not UTF-8, and a file's name need not be either.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        main()
    except BrokenPipeError:  # the reader, such as `head`, has all it wants
        sys.exit(0)
    except UserError as error:
        fail(str(error))
    except OSError as error:
        fail(
            f"{error.filename}: {error.strerror}; check the path" if error.filename else str(error)
        )
    except UnicodeEncodeError as error:  # The content of files is checked as it is read.
        name = error.object[max(error.start - 30, 0) : error.end + 10]
        fail(f"{name!r}: a name that is not valid Unicode; rename the file or folder")
    except (MemoryError, RuntimeError) as error:
        from d2t.devices import out_of_memory  # Not every command waits for torch to load.

        if not out_of_memory(error):
            raise
        fail("out of memory; train with a lower --batch-size, split the input, or use --device cpu")
    except KeyboardInterrupt:
        sys.exit(130)
    sys.exit(0)


def fail(message: str) -> NoReturn:
    print("error:", *message.splitlines(), file=sys.stderr)
    sys.exit(2)
