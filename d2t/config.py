"""Settings as dataclasses, with a command-line flag for each field.

`TrainConfig` holds what every model needs; each paper extends it. This module does not import
torch, so `--help` answers at once.
"""

import argparse
import math
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, TypeVar, get_args

from d2t.files import UserError


def option(
    default: Any, help: str, *, choices: tuple[str, ...] = (), low: float = 0, high: float = 2**31
) -> Any:
    """A config field. A number must lie in [low, high); a string is one of `choices`, or a path."""
    return field(default=default, metadata={"help": help, "choices": choices, "range": (low, high)})


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def absolute(name: str) -> str:
    """A path that still holds from another working folder. Anything else is left as it is."""
    return str(Path(name).resolve()) if name and Path(name).exists() else name


@dataclass(frozen=True)
class TrainConfig:
    """The settings of the training loop."""

    seed: int = option(0, "seeds the weights, the order of batches and dropout")
    split_seed: int = option(0, "seeds the 80/10/10 split of a file that has no splits of its own")
    # Training ends at whichever limit comes first.
    epochs: int | None = option(None, "stop after this many passes over the data", low=1)
    minutes: float | None = option(None, "stop after this long, the schedule finished", low=1e-6)
    max_steps: int | None = option(None, "stop after this many updates", low=1)
    patience: int = option(10, "stop after this many epochs in a row with no new best; 0 is off")
    batch_size: int = option(8, "examples in one update", low=1)
    optimizer: str = option(
        "adamw",
        "adamw warms up, then decays to zero; adam keeps its rate; adagrad decays by 0.97 an epoch "
        "from the fourth",
        choices=("adamw", "adam", "adagrad"),
    )
    learning_rate: float = option(2e-3, "the peak learning rate")
    weight_decay: float = option(0.0, "shrinks the weight matrices")
    clip: float = option(5.0, "the largest gradient norm", low=1e-6)
    precision: str = option(
        "auto", "auto trains in bf16 where the hardware has it", choices=("auto", "fp32", "bf16")
    )

    def __post_init__(self) -> None:
        for setting in fields(self):
            value, (low, high) = getattr(self, setting.name), setting.metadata["range"]
            if setting.metadata["choices"] and value not in setting.metadata["choices"]:
                choices = ", ".join(setting.metadata["choices"])
                raise UserError(f"{flag(setting.name)} {value}: choose from {choices}")
            if isinstance(value, int | float) and not low <= value < high:
                raise UserError(
                    f"{flag(setting.name)} {value}: must be at least {low} and below {high}"
                )

    def for_model(self, model: str) -> Any:
        """This preset, with the settings that another `--model` starts from."""
        return self

    def total_steps(self, steps_per_epoch: int) -> float:
        """The number of updates, unless the clock runs out first."""
        return min((self.epochs or math.inf) * steps_per_epoch, self.max_steps or math.inf)


Config = TypeVar("Config", bound=TrainConfig)
LIMITS = ("epochs", "minutes", "max_steps")
FILE_SETTINGS = ("seeds", "sentiment")  # They name files, which a run knows by their content.


def default_preset(data: str) -> str:
    toys = dict.fromkeys(["toy", "toy-topics", "toy-reports"], "tiny")
    return (toys | {"toy-league": "paper-tiny"}).get(data, "small")


def add_flags(
    parser: argparse.ArgumentParser,
    config_class: type[TrainConfig],
    only: tuple[str, ...] = (),
    title: str = "settings (each overrides the preset)",
) -> None:
    """One flag a field. A flag that is not given stays out of the parsed arguments."""
    group = parser.add_argument_group(title)
    for setting in fields(config_class):
        if only and setting.name not in only:
            continue
        kind = (get_args(setting.type) or [setting.type])[0]  # `int | None` is parsed as int
        how: dict[str, Any]
        if kind is bool:
            how = {"action": argparse.BooleanOptionalAction}
        elif kind is str:
            choices = setting.metadata["choices"]
            how = {"choices": choices} if choices else {"type": absolute, "metavar": "PATH"}
        else:
            how = {"type": kind, "metavar": "N"}
        group.add_argument(
            flag(setting.name), default=argparse.SUPPRESS, help=setting.metadata["help"], **how
        )


def with_flags(preset: Config, args: argparse.Namespace, new_run: bool = True) -> Config:
    """The preset, or a saved run's config, changed by the flags that were given."""
    given = {f.name: getattr(args, f.name) for f in fields(preset) if f.name in args}
    limits = {name: given[name] for name in LIMITS if name in given}
    if not new_run:  # A limit that is only repeated changes nothing, and a clock can just be moved.
        limits = {name: value for name, value in limits.items() if value != getattr(preset, name)}
        limits = {} if preset.minutes and set(limits) == {"minutes"} else limits
    if limits:
        # Someone who asks for 100 epochs does not expect the preset's clock to stop them at 12.
        given = dict.fromkeys(LIMITS) | given
    if new_run and "model" in given:
        preset = preset.for_model(given["model"])
    return replace(preset, **given)
