"""Data-to-text generation from scratch, to be read beside its papers.

li_*         Li et al. 2021, tables to text, and nothing else. Start at li_config.
devti_*      Yan & Zhu 2022, news to reports, and nothing else. Start at devti_config.
table_*      what we add around the first: files, games, extensions, baselines and scores
report_*     what we add around the second: labels, extensions, baselines and scores
check_*      the fact checker
explain_*    the page that shows a model at work
exercise*    coursework
the rest     parts, metrics and plumbing, which the README's map lists

This file is the library: `train`, `load`, `generate`, `score` and `check`. The scripts call them
too. An *example* is a dict: a row of a table, a game, or {"news": ..., "reports": ...}. A mistake
in the data or in a setting raises `UserError`.
"""

# Each function imports what it needs when it runs, so that a metric does not wait for torch.

import csv
import hashlib
import io
import json
from argparse import Namespace
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

from d2t.files import UserError, is_report_data, read_text, write_atomic

__all__ = ["Model", "UserError", "check", "generate", "load", "score", "train"]

Examples = str | Path | Iterable[Any]  # a file, or the examples themselves


@dataclass
class Model:
    """A trained run, as `train` and `load` return it."""

    args: Namespace  # its folder, its device and its decoding settings
    task: ModuleType  # `table_task` or `report_task`
    writer: Any  # a `TableModel`, or the `Writer` of a report run

    @property
    def folder(self) -> Path:
        return self.args.run

    @property
    def network(self) -> Any:
        """The `nn.Module`. A template has none, and nor has the nearest report."""
        return getattr(self.writer, "model", self.writer)

    @cached_property
    def data(self) -> Any:
        """The data set that it was trained on: data["test"] is a list of examples."""
        return self.task.data_for(self.args)


def train(
    data: Examples | None = None, *, task: str | None = None, out: str | Path | None = None,
    preset: str | None = None, resume: bool = False, device: str = "auto", encoding: str = "utf-8",
    keep_data: bool = False, model_class: type | None = None, **settings: Any,
) -> Model:  # fmt: skip
    """Train on a named data set, a file or a list of examples, and save the run in `out`.

    task: "table" or "report". By default the data decides.
    model_class: a subclass of our model, to be built in its place.
    settings: any flag of the training scripts, such as epochs=3 or gat_layers=1.
    """
    from d2t import config
    from d2t.runs import Run

    if data is not None and not isinstance(data, str | Path):
        data = _saved(list(data), Path(out).parent if out else Path("runs"))
    data, out = str(data) if data else None, Path(out) if out else None
    if not task and out and resume and not data:
        task = Run(out).task()
    task = task or ("report" if data and is_report_data(data, encoding) else "table")
    presets: Any = config.TABLE_PRESETS if task == "table" else config.REPORT_PRESETS
    if preset and preset not in presets:
        raise UserError(f"no preset is called {preset}; choose from {', '.join(presets)}")
    _refuse_unknown(settings, [setting.name for setting in fields(presets["paper"])])
    args = Namespace(
        data=data, out=out, preset=preset, resume=resume, device=device, encoding=encoding,
        keep_data=keep_data, model_class=model_class, **settings,
    )  # fmt: skip
    run, writer = task_of(task).train(args)
    return Model(_arguments(run.folder, device, None, encoding, model_class), task_of(task), writer)


def load(
    run: str | Path, *, device: str = "auto", data: str | Path | None = None,
    encoding: str = "utf-8", model_class: type | None = None, **decoding: Any,
) -> Model:  # fmt: skip
    """The best weights of a run folder.

    data: the training data of a run that retrieves from it, if that has moved.
    decoding: any decoding flag of `eval.py generate`, such as beam=1 or temperature=0.7.
    """
    from d2t.runs import Run

    task = task_of(Run(Path(run)).task())
    _refuse_unknown(decoding, task.DECODING)
    data = str(data) if data else None
    args = _arguments(Path(run), device, data, encoding, model_class, **decoding)
    return Model(args, task, task.load(args))


def generate(
    model: Model, inputs: Examples, *, raw: bool = False, topics: Sequence[str] = (),
    show_topics: bool = False, bf16: bool = False,
) -> list[str]:  # fmt: skip
    """A text for each table, game or piece of news. By default it keeps to what its input holds.

    raw: the decoder's own text, as it is scored.
    topics: names for every report to take up.  show_topics: start it with its topics and a tab.
    """
    wanted = [topics] if isinstance(topics, str) else topics
    how = {"raw": raw, "wanted": wanted, "show_topics": show_topics, "bf16": bf16}
    inputs = Path(inputs) if isinstance(inputs, str | Path) else _listed(inputs)
    return model.task.generate(model.writer, inputs, Namespace(**vars(model.args), **how))


def score(
    texts: Sequence[str], references: Examples, *, model: Model | None = None, tokens: str = "auto"
) -> dict[str, Any]:
    """BLEU, ROUGE-L and CIDEr. references[i] is a text, a list of texts, or a whole example.

    Whole examples also get the scores of their task: the slot error rate; RG, CS and CO; or the
    topic F1s. The last two are read by helpers that learn from the training data of `model`.
    """
    from d2t.text_scores import text_scores

    examples = references if isinstance(references, str | Path) else _listed(references)
    if isinstance(examples, list) and all(type(e) in (str, list, tuple) for e in examples):
        return text_scores(texts, examples, tokens=tokens)
    task = model.task if model else task_of("report" if _is_news(examples) else "table")
    given = Path(examples) if isinstance(examples, str | Path) else examples
    return task.score_examples(list(texts), given, model)


def check(texts: Sequence[str], inputs: Examples) -> list[list[dict[str, Any]]]:
    """For each text, its claims beside what its input holds. docs/checker.md lists their fields."""
    inputs = inputs if isinstance(inputs, str | Path) else _listed(inputs)
    checked = check_sentences(texts, read_inputs(inputs))
    return [[vars(claim) for line in lines for claim in line.claims] for lines in checked]


# ---- What the five share.


def task_of(name: str) -> ModuleType:
    if name == "table":
        from d2t import table_task

        return table_task
    if name == "report":
        from d2t import report_task

        return report_task
    raise UserError(f"{name}: is no task of d2t's; give table or report, or the folder of a run")


def read_inputs(inputs: str | Path | list[Any], encoding: str = "utf-8") -> list[Any]:
    """The news, games or tables that some examples hold, with no run to say which they are."""
    from d2t.table_files import Table
    from d2t.table_games import parse_tables

    if _is_news(inputs, encoding):
        return task_of("report").news_in(
            Path(inputs) if isinstance(inputs, str) else inputs, encoding
        )
    if not isinstance(inputs, list):
        return parse_tables(read_text(Path(inputs), encoding), inputs)
    if all(isinstance(example, Table) for example in inputs):
        return inputs
    return parse_tables(json.dumps(inputs, default=str), "the examples")


def check_sentences(texts: Sequence[str], inputs: list[Any]) -> list[list[Any]]:
    """Each text's sentences with their claims, by the checker that suits its input."""
    from d2t import check_judges
    from d2t.table_games import Game

    if isinstance(texts, str) or len(texts) != len(inputs):
        raise UserError(f"there are {len(inputs)} inputs; give a list with one text for each")
    pairs = list(zip(inputs, texts, strict=True))
    if all(isinstance(game, Game) for game in inputs):
        return [list(check_judges.check_sentences(*pair)) for pair in pairs]
    if isinstance(inputs[0], str):
        from d2t.report_writing import check_figures

        return [check_figures(*pair) for pair in pairs]
    from d2t.table_alignment import Slots

    slots = Slots.learn(inputs) if all(table.references for table in inputs) else Slots.of(inputs)
    return [slots.check(*pair) for pair in pairs]


def _listed(examples: Iterable[Any]) -> list[Any]:
    return [examples] if isinstance(examples, Mapping) else list(examples)


def _is_news(examples: str | Path | list[Any], encoding: str = "utf-8") -> bool:
    if not isinstance(examples, list):
        return is_report_data(str(examples), encoding)
    return any(
        isinstance(e, str) or hasattr(e, "news") or (isinstance(e, Mapping) and "news" in e)
        for e in examples[:1]
    )


def _saved(examples: list[Any], folder: Path) -> Path:
    """Write examples to a file beside the run, where `eval.py` and `resume` can find them again."""
    if not examples or not all(isinstance(example, Mapping) for example in examples):
        raise UserError("give the training data as a name, a path, or a list of dicts")
    text, suffix = "".join(json.dumps(example, default=str) + "\n" for example in examples), "jsonl"
    if _is_news(examples):
        file, suffix = io.StringIO(), "csv"
        writer = csv.DictWriter(file, list({column: 0 for row in examples for column in row}))
        writer.writeheader()
        writer.writerows(examples)
        text = file.getvalue()
    path = folder / f"data-{hashlib.sha256(text.encode()).hexdigest()[:8]}.{suffix}"
    write_atomic(path, text)
    return path


def _arguments(
    run: Path, device: str, data: str | None, encoding: str, model_class: type | None, **more: Any
) -> Namespace:
    """What `eval.py` would have been given."""
    return Namespace(
        run=run, device=device, data=data, encoding=encoding, model_class=model_class, **more
    )


def _refuse_unknown(settings: Iterable[str], known: Sequence[str]) -> None:
    if unknown := [name for name in settings if name not in known]:
        raise UserError(f"{unknown[0]} is not a setting here; choose from {', '.join(known)}")
