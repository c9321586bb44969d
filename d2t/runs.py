"""The run folder: all that training leaves behind, and all that generation needs.

config.json   the format number, the task, the data and the settings
vocab.json    the vocabularies
best.pt       the weights with the lowest validation loss
last.pt       the latest weights, with the optimiser and the position, for --resume
log.jsonl     one line an epoch
scores.json   the scores printed when training ended
valid.txt     a table run: its summaries of the validation games
library.pt    a report run that borrows phrases: the training pairs
bert.pt       a report run with --bert: that BERT
"""

import itertools
import json
import pickle
from argparse import Namespace
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeVar

from torch import nn

from d2t.cache import from_bytes, to_bytes
from d2t.config import Config, TrainConfig, default_preset, flag, with_flags
from d2t.distributed import by_leader
from d2t.files import UserError, json_object, write_atomic

FORMAT = 2  # format 1 lacks some settings, whose defaults are what it did
Model = TypeVar("Model", bound=nn.Module)


@dataclass(frozen=True)
class Run:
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
        if resume:  # clear what a kill may have left: half-written files, or a run never begun
            for leftover in out.glob(f".*.{'[0-9a-f]' * 32}.part"):
                leftover.unlink()
            if [path.name for path in out.glob("*")] == ["vocab.json"]:
                content = (out / "vocab.json").read_bytes().strip()
                if content in (b"", b"{}") or b'"mean_length"' in content:  # so it is one of ours
                    (out / "vocab.json").unlink()
        if not resuming and out.exists() and any(out.iterdir()):
            raise UserError(f"{out}: already in use; choose another --out, or --resume a run in it")
        return cls(out, resuming)

    @classmethod
    def for_training(
        cls, task: str, args: Namespace, presets: Mapping[str, Config]
    ) -> tuple["Run", Config]:
        """The folder and the config that a script's flags ask for. Fills in `args.data`."""
        data = args.data or "toy"
        preset = args.preset or default_preset(data)
        run = cls.choose(args.out, f"{task}-{Path(data).name.split('.')[0]}-{preset}", args.resume)
        if run.resuming:
            saved = run.about(task)["data"]
            args.encoding = args.encoding if args.data else saved["encoding"]
            args.data = args.data or saved["source"]
            if not args.preset:
                return run, with_flags(run.config(task, type(presets[preset])), args, new_run=False)
        args.data = args.data or data
        return run, with_flags(presets[preset], args)

    @by_leader
    def begin(
        self,
        task: str,
        source: str,
        encoding: str,
        fingerprint: str,
        config: TrainConfig,
        vocab: Any,
    ) -> None:
        """Describe a new run, or check that a resumed one is still the same."""
        if self.resuming:
            self.check_resume(task, fingerprint, config)
            return
        data = {"source": source, "encoding": encoding, "fingerprint": fingerprint}
        self.folder.mkdir(parents=True, exist_ok=True)
        try:  # of two commands that chose this folder at the same moment, only one gets it
            (self.folder / "vocab.json").touch(exist_ok=False)
        except FileExistsError:
            raise UserError(f"{self.folder}: already in use; choose another --out") from None
        self.write_json("vocab.json", vocab)
        about = {"format": FORMAT, "task": task, "data": data, "config": asdict(config)}
        self.write_json("config.json", about)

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
        return about

    def config(self, task: str, config_class: type[Config]) -> Config:
        try:
            return config_class(**self.about(task)["config"])
        except (TypeError, KeyError) as error:
            raise UserError(f"{self.folder / 'config.json'}: altered ({error})") from None

    def check_resume(self, task: str, fingerprint: str, config: TrainConfig) -> None:
        """A resumed run must be the same run, or its schedule and its log would mean nothing."""
        about = self.about(task)
        if about["data"]["fingerprint"] != fingerprint:
            source = about["data"]["source"]
            raise UserError(f"{self.folder}: was started on other data ({source}, as it was then)")
        for name, value in asdict(self.config(task, type(config))).items():
            if getattr(config, name) != value:
                raise UserError(
                    f"{self.folder}: was started with {flag(name)} {value}, and --resume cannot "
                    "change that; give only --out and --resume, or start a new run"
                )

    def open_data(self, task: str, args: Namespace, opener: Callable[[str, str, int], Any]) -> Any:
        """The data set that --data names; or else the run's own, checked to be unchanged."""
        about = self.about(task)
        saved, seed = about["data"], about["config"]["seed"]  # the seed splits a lone file
        if args.data:
            return opener(args.data, args.encoding, seed)
        data = opener(saved["source"], saved["encoding"], seed)
        if data.fingerprint("train", "valid") != saved["fingerprint"]:
            raise UserError(f"{data.source}: changed since training; to use it anyway, give --data")
        return data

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
