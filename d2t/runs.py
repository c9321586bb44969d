"""The run folder: all that training leaves behind, and all that generation needs.

config.json   the format number, the task, the data and the settings
vocab.json    the vocabularies
best.pt       the weights with the lowest validation loss
last.pt       the latest weights, with the optimiser and the position, for --resume
log.jsonl     one line an epoch
scores.json   the scores printed when training ended
"""

import itertools
import json
import pickle
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from d2t.cache import from_bytes, to_bytes
from d2t.config import Config, TrainConfig, flag
from d2t.files import UserError, json_values, read_text, write_atomic

FORMAT = 1


@dataclass(frozen=True)
class Run:
    folder: Path

    @classmethod
    def choose(cls, out: Path | None, name: str, resume: bool) -> "Run":
        """The folder for --out, or else runs/NAME, runs/NAME-2, ...: a free one, or the latest."""
        if out is None:
            for number in itertools.count(1):
                candidate = Path("runs", name if number == 1 else f"{name}-{number}")
                if out is None or not resume or candidate.exists():
                    out = candidate
                if not candidate.exists():
                    break
        assert out is not None
        if not resume and out.exists() and any(out.iterdir()):
            raise UserError(f"{out}: already in use; add --resume, or choose another --out")
        return cls(out)

    def start(self, task: str, data: dict[str, str], config: TrainConfig, vocab: Any) -> None:
        """Describe a new run. `data` holds the data's `source` and `fingerprint`."""
        self.folder.mkdir(parents=True, exist_ok=True)
        try:  # of two commands that chose this folder at the same moment, only one gets it
            (self.folder / "vocab.json").touch(exist_ok=False)
        except FileExistsError:
            raise UserError(f"{self.folder}: already in use; choose another --out") from None
        self.write_json("vocab.json", vocab)
        about = {"format": FORMAT, "task": task, "data": data, "config": asdict(config)}
        self.write_json("config.json", about)

    def about(self, task: str) -> dict[str, Any]:
        """The content of config.json, checked to be a run of this task that we can read."""
        if not (self.folder / "config.json").is_file():
            raise UserError(f"{self.folder}: not a run; give the folder that training printed")
        about = self.read_json("config.json")
        if about.get("task") != task or not isinstance(about.get("format"), int):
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
                    "change that; leave the flag out, or start a new run"
                )

    def write_json(self, name: str, value: Any) -> None:
        write_atomic(self.folder / name, json.dumps(value, indent=1, ensure_ascii=False) + "\n")

    def read_json(self, name: str) -> dict[str, Any]:
        path = self.folder / name
        value = next(json_values(read_text(path), path), None)
        if not isinstance(value, dict):
            raise UserError(f"{path}: damaged; restore it from a copy, or train again")
        return value

    def has(self, name: str) -> bool:
        return (self.folder / name).is_file()

    def save(self, name: str, value: Any) -> None:
        write_atomic(self.folder / name, to_bytes(value))

    def load(self, name: str) -> Any:
        path = self.folder / name
        if not path.is_file():
            raise UserError(f"{path}: missing; finish an epoch first, with --resume")
        try:
            return from_bytes(path.read_bytes())
        except (RuntimeError, ValueError, EOFError, pickle.UnpicklingError):
            raise UserError(f"{path}: damaged, or not a d2t checkpoint; restore it") from None
