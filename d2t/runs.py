"""The run folder: all that training leaves behind, and all that generation needs.

config.json   the format number, the task, the data and the settings
vocab.json    the vocabularies
best.pt       the weights with the lowest validation loss
last.pt       the latest weights, with the optimiser and the position, for --resume
log.jsonl     one line an epoch
scores.json   the scores printed when training ended
valid.txt     a table run: its summaries of the validation games
library.pt    a report run with --keep-data: the training pairs
bert.pt       a report run with --bert: that BERT

The cache, at the end of this file, keeps what several runs can share.
"""

import ast
import hashlib
import io
import itertools
import json
import logging
import os
import pickle
from argparse import Namespace
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path, PureWindowsPath
from typing import Any, TypeVar

import torch
from torch import nn

from d2t.config import (
    COLUMN_SETTINGS,
    FILE_SETTINGS,
    LIMITS,
    Config,
    TrainConfig,
    default_preset,
    flag,
    with_flags,
)
from d2t.devices import by_leader
from d2t.files import Dataset, UserError, json_object, read_text, write_atomic

log = logging.getLogger(__name__)

FORMAT = 4  # Earlier formats lack some settings; see `Run.about`.
Model = TypeVar("Model", bound=nn.Module)
Data = TypeVar("Data", bound=Dataset[Any])
Opener = Callable[[str, str, int], Data]  # It takes --data, --encoding and --split-seed.


def class_in(args: Namespace | None) -> Any:
    return getattr(args, "model_class", None)


def subclass_of(ours: type, own: type | None) -> Any:
    """The user's class if there is one, which must be able to do all that ours does."""
    if own and not issubclass(own, ours):
        needed = f"{ours.__module__}.{ours.__name__}"
        raise UserError(f"{own.__name__}: with these settings it must be a subclass of {needed}")
    return own or ours


def file_fingerprints(config: TrainConfig) -> dict[str, str]:
    paths = {name: getattr(config, name, "") for name in FILE_SETTINGS}
    return {
        name: fingerprint(read_text(Path(path)).split()) for name, path in paths.items() if path
    }


@dataclass(frozen=True)
class Run:
    """A run folder. Under torchrun only the leader touches it."""

    folder: Path
    resuming: bool = False

    @classmethod
    @by_leader
    def choose(cls, out: Path | None, name: str, resume: bool) -> "Run":
        """The folder for --out, or else runs/NAME, runs/NAME-2, ...: a free one, or the latest."""
        if out is None:
            out = Path("runs", name)
            for number in itertools.count(2):
                following = Path("runs", f"{name}-{number}")
                if not (following if resume else out).exists():
                    break
                out = following
        resuming = resume and (out / "config.json").is_file()
        if resume:  # Clear the half-written files that a kill may have left.
            for leftover in out.glob(f".*.{'[0-9a-f]' * 32}.part"):
                leftover.unlink()
        if not resuming and out.exists() and any(out.iterdir()):
            raise UserError(f"{out}: already in use; choose another --out, or --resume a run in it")
        return cls(out, resuming)

    @classmethod
    def for_training(
        cls, task: str, args: Namespace, kind: type[Config], preset_called: Callable[[str], Config]
    ) -> tuple["Run", Config]:
        """The folder and the config that a script's flags ask for.

        It fills in `args.data` before it asks for a preset, which may depend on the data.
        """
        data = args.data or "toy"
        preset = args.preset or default_preset(data)
        run = cls.choose(args.out, f"{task}-{Path(data).name.split('.')[0]}-{preset}", args.resume)
        if not run.resuming:
            if args.resume and not args.data:
                raise UserError(
                    f"{run.folder}: holds no run to resume; give the --out that training printed, "
                    "or leave out --resume to start one"
                )
            if args.resume:  # A scheduler gives one command to start a run and to continue it.
                log.info("%s holds no run yet; starting one", run.folder)
            args.data = data
            return run, with_flags(preset_called(preset), args)

        if not args.data:
            args.data, args.encoding = run.source(task), run.about(task)["data"]["encoding"]
        config = with_flags(run.config(task, kind), args, new_run=False)
        if args.preset:  # `check_settings` will refuse a preset that is not the run's.
            kept = (*LIMITS, "patience", "split_seed", *COLUMN_SETTINGS)
            own = {name: value for name, value in asdict(config).items() if name in kept}
            vars(args).update({name: own[name] for name in COLUMN_SETTINGS if name in own})
            config = replace(with_flags(preset_called(preset), args), **own)
        # These checks come first, so that a refusal does not wait for the data to be prepared.
        run.has_checkpoint()
        run.model_class(args)
        run.check_settings(task, config)
        run.check_files(task, config)
        return run, config

    @by_leader
    def begin(
        self,
        task: str,
        source: str,
        encoding: str,
        fingerprint: str,
        config: TrainConfig,
        vocab: Any,
        model_class: str = "",
    ) -> None:
        """Describe a new run. A resumed one is first checked to be still the same."""
        files = file_fingerprints(config)
        data = {"source": source, "encoding": encoding, "fingerprint": fingerprint, "files": files}
        about = {"format": FORMAT, "task": task, "data": data, "config": asdict(config)}
        about |= {"model_class": model_class} if model_class else {}
        if self.resuming:
            self.check_resume(task, fingerprint, config)
            self.write_json("config.json", about)
        else:
            self.claim(about)
        if not self.has("vocab.json"):
            self.write_json("vocab.json", vocab)

    def claim(self, about: dict[str, Any]) -> None:
        """Write config.json. Of two commands that chose this folder at once, only one can."""
        lock = self.folder / f".lock.{'0' * 32}.part"  # so named that --resume clears it
        self.folder.mkdir(parents=True, exist_ok=True)
        taken = UserError(f"{self.folder}: already in use; choose another --out")
        try:
            lock.touch(exist_ok=False)
        except FileExistsError:
            raise taken from None
        try:
            if self.has("config.json"):
                raise taken
            self.write_json("config.json", about)
        finally:
            lock.unlink(missing_ok=True)

    def has_checkpoint(self) -> bool:
        """Whether training has begun. A trained run that cannot go on must not start again."""
        if self.has("best.pt") and not self.has("last.pt"):
            raise UserError(
                f"{self.folder / 'last.pt'}: missing, so this run cannot go on; restore it, or "
                "start a new run with another --out"
            )
        return self.has("last.pt")

    def task(self) -> str:
        """Which paper's model this is a run of."""
        if not self.has("config.json"):
            raise UserError(f"{self.folder}: not a run; give the folder that training printed")
        return str(self.read_json("config.json").get("task"))

    def about(self, task: str) -> dict[str, Any]:
        """The content of config.json, checked to be a run of this task that we can read."""
        about = self.read_json("config.json") if self.task() == task else {}
        if not isinstance(about.get("format"), int):
            raise UserError(f"{self.folder}: not a {task} run; give the folder of one")
        if about["format"] > FORMAT:
            raise UserError(f"{self.folder}: saved in format {about['format']}; update d2t")
        if about["format"] < 3 and "config" in about:
            # These runs split by --seed and never stopped early. For any other setting that they
            # lack, the default is what they did.
            about["config"] |= {"split_seed": about["config"].get("seed", 0), "patience": 0}
        return about

    def config(self, task: str, config_class: type[Config]) -> Config:
        try:
            return config_class(**self.about(task)["config"])
        except (TypeError, KeyError) as error:
            raise UserError(f"{self.folder / 'config.json'}: altered ({error})") from None

    def model_class(self, args: Namespace | None) -> Any:
        """The user's own class, if the run was trained with one. A run holds only its name."""
        name, given = self.read_json("config.json").get("model_class"), class_in(args)
        if name and getattr(given, "__name__", None) != name:
            raise UserError(
                f"{self.folder}: was trained with a class of your own; give --model-class "
                f"FILE.py:{name}, or in Python model_class={name}"
            )
        return given if name else None

    def check_settings(self, task: str, config: TrainConfig) -> None:
        """A resumed run must be the same run, or its schedule and its log would mean nothing."""
        for name, old in asdict(self.config(task, type(config))).items():
            new = getattr(config, name)
            raised = name in LIMITS and (None in (old, new) or new > old)
            moved = name in FILE_SETTINGS and old and new
            if new != old and not (raised or moved or name == "patience"):
                raise UserError(
                    f"{self.folder}: was started with {flag(name)} {old}, and --resume can only "
                    "make a run longer; give only --out and --resume, or start a new run"
                )

    def check_resume(self, task: str, fingerprint: str, config: TrainConfig) -> None:
        """Its data must be the same too, wherever that now lies."""
        self.check_settings(task, config)
        if (data := self.about(task)["data"])["fingerprint"] != fingerprint:
            raise UserError(
                f"{self.folder}: was started on other data ({data['source']}, as it was then); "
                "give that as --data, or start a new run"
            )

    def check_files(self, task: str, config: TrainConfig) -> None:
        """Other seed names or sentiment examples would give other labels, and other scores."""
        now, then = file_fingerprints(config), self.about(task)["data"].get("files", {})
        for name in then:
            if now.get(name) != then[name]:
                raise UserError(
                    f"{getattr(config, name)}: changed since {self.folder} was started; restore "
                    f"it, or give the original as {flag(name)}"
                )

    def saved_vocab(self) -> dict[str, Any] | None:
        """That of a resumed run. Each row of an embedding belongs to one of its strings."""
        return self.read_json("vocab.json") if self.has("vocab.json") else None

    def source(self, task: str) -> str:
        """The name or the path of the data that the run was trained on."""
        source = self.about(task)["data"]["source"]
        if PureWindowsPath(source).anchor and not Path(source).exists():  # a path of any system
            raise UserError(
                f"{source}: missing, and {self.folder} needs it; give its new place with --data"
            )
        return source

    def training_data(
        self,
        task: str,
        opener: Opener[Data],
        source: str | None = None,
        encoding: str | None = None,
    ) -> Data:
        """The run's own data set, checked to be unchanged. It is at `source` if it has moved."""
        about = self.about(task)
        saved, seed = about["data"], about["config"]["split_seed"]
        data = opener(source or self.source(task), encoding or saved["encoding"], seed)
        if data.fingerprint("train", "valid") != saved["fingerprint"]:
            raise UserError(
                f"{data.source}: changed since {self.folder} was trained; restore it, or give "
                "the original with --data"
            )
        return data

    def open_data(self, task: str, args: Namespace, opener: Opener[Data]) -> Data:
        """The data set that --data names, split as the run's was; or else the run's own."""
        if args.data:
            return opener(args.data, args.encoding, self.about(task)["config"]["split_seed"])
        return self.training_data(task, opener)

    @by_leader
    def write_lines(self, name: str, lines: Iterable[str]) -> None:
        write_atomic(self.folder / name, "".join(line + "\n" for line in lines))

    def write_json(self, name: str, value: Any) -> None:
        self.write_lines(name, [json.dumps(value, indent=1, ensure_ascii=False)])

    @by_leader
    def read_json(self, name: str) -> dict[str, Any]:
        return json_object(self.folder / name)

    @by_leader
    def has(self, name: str) -> bool:
        return (self.folder / name).is_file()

    @by_leader
    def save(self, name: str, value: Any) -> None:
        write_atomic(self.folder / name, to_bytes(value))

    @by_leader
    def load(self, name: str) -> Any:
        path = self.folder / name
        if not path.is_file():
            raise UserError(f"{path}: missing; finish an epoch first, with --resume")
        try:
            return from_bytes(path.read_bytes())
        except (RuntimeError, ValueError, EOFError, pickle.UnpicklingError):
            raise UserError(f"{path}: damaged, or not a d2t checkpoint; restore it") from None

    def best(self, build: Callable[[dict[str, Any]], Model]) -> Model:
        """The model that `build` makes from the vocabulary, with the best weights, ready to use."""
        vocab, weights = self.read_json("vocab.json"), self.load("best.pt")
        try:
            model = build(vocab)
            model.load_state_dict(weights)
        except (KeyError, TypeError, RuntimeError):
            raise UserError(
                f"{self.folder}: its files are not all of one run; restore them"
            ) from None
        return model.eval()


# ---- A cache for what is slow to derive from data: prepared tensors and trained helpers.
#
# An entry's name is a hash of its inputs and of the code that made it, so it is never stale.
# Its content starts with a checksum, so a damaged entry is rebuilt rather than believed.

PACKAGE = Path(__file__).parent


def cache_folder() -> Path:
    return Path(os.environ.get("D2T_CACHE") or Path.home() / ".cache" / "d2t")


@cache
def imported_by(source: str) -> list[str]:
    """The d2t modules that some source code imports."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names += [prefix + alias.name for alias in node.names]
    return [name.split(".")[1] for name in names if name.startswith("d2t.")]


def fingerprint(inputs: Iterable[object], modules: Iterable[str] = ()) -> str:
    """A short hash of some values, the named d2t modules, and every d2t module that they need."""
    sources, waiting = dict[str, str](), list(modules)
    while waiting:
        if (name := waiting.pop()) not in sources:
            sources[name] = (PACKAGE / f"{name}.py").read_text("utf-8")
            waiting += imported_by(sources[name])
    return hashlib.sha256(repr([*inputs, *sorted(sources.values())]).encode()).hexdigest()[:16]


def to_bytes(value: Any) -> bytes:
    buffer = io.BytesIO()
    torch.save(value, buffer)
    return buffer.getvalue()


def from_bytes(data: bytes) -> Any:
    """With `weights_only`, a file can hold tensors and plain values but cannot run code."""
    return torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)


@by_leader
def cached(name: str, build: Callable[[], Any]) -> Any:
    """Return the entry called `name`, from `build()` the first time."""
    path = cache_folder() / name
    if path.is_file():
        stored = path.read_bytes()
        checksum, data = stored[:32], stored[32:]
        if hashlib.sha256(data).digest() == checksum:
            return from_bytes(data)
        log.warning("%s is damaged; making it again", path)

    value = build()
    data = to_bytes(value)
    try:
        write_atomic(path, hashlib.sha256(data).digest() + data)
    except UserError as error:  # the result is in hand, so the command can still finish
        log.warning("%s; set D2T_CACHE to a writable folder to keep it for next time", error)
    return value
