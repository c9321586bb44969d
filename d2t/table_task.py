"""Li et al.'s task from end to end: the scores of Tables 1 and 2, and training and using a run."""

import json
import logging
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from d2t import dld
from d2t.batching import chunks, collate
from d2t.check_judges import check_summary, is_wording
from d2t.config import (
    TABLE_DECODING,
    TABLE_PRESETS,
    TableConfig,
    TrainConfig,
    flag,
    for_plain_tables,
    with_flags,
)
from d2t.devices import choose_device, device_of, join, leave
from d2t.files import SPLITS, UserError, read_text, read_texts
from d2t.li_ranking import importance_sets, number_sets
from d2t.pointer import sort_sets
from d2t.prose import detokenize, sentences, tokenize
from d2t.runs import Run, cached, class_in, fingerprint
from d2t.table_alignment import Slots, slot_errors
from d2t.table_data import GameVocab, PlainVocab, prepare, summarised, with_derived
from d2t.table_facts import FACT_SCORES, Extractor, Fact, fact_scores, from_counts, load_extractor
from d2t.table_files import Roles, Table, make_tables, read_records
from d2t.table_games import MAX_TOKENS, Game, is_rotowire, parse_games, parse_tables
from d2t.table_model import TASK, TableModel, build_model, load_model, train_model
from d2t.table_splits import Splits, open_splits
from d2t.table_writing import write, write_supported
from d2t.text_scores import Scores, Tally, merge, percentage, text_scores, text_tallies, totals

# ---- Table 1: the summaries.

log = logging.getLogger(__name__)


def references_for(summaries: list[str], games: list[Game]) -> list[str]:
    """Each game's own summary, once both sides are known to be fit for scoring."""
    for number, summary in enumerate(summaries, 1):
        if len(summary.split()) > MAX_TOKENS:
            raise UserError(
                f"summary {number} is over the limit of {MAX_TOKENS} tokens; give one a line"
            )
    return [" ".join(game.summary) for game in summarised(games)]


def extractor_of(teacher: Splits | None, device: torch.device) -> Extractor | None:
    if teacher is None:
        log.warning("RG, CS and CO are undefined: give a model, whose data teaches the extractor")
        return None
    if "train" in teacher:
        return load_extractor(teacher, device)
    log.warning(
        "RG, CS and CO are undefined: %s has no train split to teach the fact extractor; "
        "borrow one with --extractor-data rotowire",
        teacher.source,
    )
    return None


def read_facts(
    extractor: Extractor, summaries: list[str], games: list[Game]
) -> tuple[list[list[Fact]], list[list[Fact]]]:
    """The facts of each summary, and those of each reference."""
    stated = extractor.extract(games, [tokenize(summary) for summary in summaries])

    def read_references() -> list[list[tuple[object, ...]]]:
        references = [game.summary for game in games]
        return [list(map(tuple, facts)) for facts in extractor.extract(games, references)]

    code = ["table_facts"]
    gold = cached(f"facts-{fingerprint([extractor.signature, *games], code)}", read_references)
    return stated, [list(map(Fact._make, facts)) for facts in gold]


def summary_scores(
    summaries: list[str], games: list[Game], teacher: Splits | None, device: torch.device
) -> Scores:
    """Table 1: the text metrics, and RG, CS and CO by the extractor trained on `teacher`."""
    scores = text_scores(summaries, references_for(summaries, games), interval=True)
    scores = merge(scores, blunders(summaries, games))
    if (extractor := extractor_of(teacher, device)) is None:
        return merge(scores, dict.fromkeys(FACT_SCORES))
    facts = fact_scores(*read_facts(extractor, summaries, games), games)
    return merge(scores, facts, {"signature": extractor.signature})


def summary_tallies(
    summaries: list[str], games: list[Game], extractor: Extractor | None
) -> list[Tally]:
    """The same scores, text by text."""
    tallies = text_tallies(summaries, references_for(summaries, games))
    tallies += blunder_tallies(summaries, games)
    if extractor is None:
        return [*tallies, Tally(np.zeros((len(games), 0)), lambda _: dict.fromkeys(FACT_SCORES))]
    counts: list[list[float]] = []
    fact_scores(*read_facts(extractor, summaries, games), games, counts)
    return [*tallies, Tally(np.array(counts), from_counts)]


def blunders(summaries: list[str], games: list[Game]) -> Scores:
    """Extension: the faults that a reader sees at once, and that RG does not.

    RG counts a wrong winner as nothing, and a repeated sentence as nothing new. Each score is the
    percentage of summaries with the fault, except `false_wording`: that is the percentage of the
    claims in words about a player ("led the team", "off the bench") that the table contradicts.
    They come from the fact checker, and need no training.
    """
    scores = totals(blunder_tallies(summaries, games))
    if scores["false_wording"] is None:
        log.warning("false_wording is undefined: no summary makes a claim in words about a player")
    return scores


def blunder_tallies(summaries: list[str], games: list[Game]) -> list[Tally]:
    kinds = {
        "wrong_winner": "TEAM-RESULT",
        "wrong_score": "TEAM-PTS",
        "wrong_weekday": "TEAM-WEEKDAY",
    }
    faults: dict[str, list[bool]] = {name: [] for name in (*kinds, "repeats")}
    false, checkable = [], []
    for summary, game in zip(summaries, games, strict=True):
        claims = check_summary(game, summary)
        wording = [claim.correct for claim in claims if is_wording(claim)]
        false.append(wording.count(False))
        checkable.append(len(wording) - wording.count(None))
        wrong = {claim.type for claim in claims if claim.correct is False}
        for name, kind in kinds.items():
            faults[name].append(kind in wrong)
        tokens = tokenize(summary)
        lines = [tuple(tokens[i] for i in span) for span in sentences(tokens)]
        faults["repeats"].append(len(set(lines)) < len(lines))
    tallies = [percentage(name, found) for name, found in faults.items()]
    return [*tallies, percentage("false_wording", false, checkable)]


def slot_tallies(texts: list[str], tables: list[Table], others: Iterable[Table]) -> list[Tally]:
    """For plain tables, in RG's place. Each is a percentage of the values that should be stated.

    others: all the tables whose values count as foreign.
    """
    counts = slot_errors(Slots.of(others), tables, texts)
    missing, added, expected = np.array(list(counts)).T.tolist()
    return [
        percentage("slot_error_rate", np.add(missing, added).tolist(), expected),
        percentage("slots_missing", missing, expected),
        percentage("slots_added", added, expected),
    ]


def all_tables(splits: Splits) -> list[Table]:
    return [table for split in SPLITS if split in splits for table in splits[split]]


def table_scores(
    texts: list[str], tables: list[Any], splits: Splits | None, device: torch.device
) -> Scores:
    """The scores that suit the tables. `splits` teaches the extractor, or has foreign values."""
    if isinstance(tables[0], Game):
        return summary_scores(texts, tables, splits, device)
    if unwritten := [table.place for table in tables if not table.references]:
        raise UserError(f"{unwritten[0]}: has no text to compare with; add one")
    references, others = [t.references for t in tables], all_tables(splits) if splits else []
    scores = text_scores(texts, references, True, splits.tokens if splits else "auto")
    slots = totals(slot_tallies(texts, tables, others + tables))
    if slots["slot_error_rate"] is None:
        log.warning("the slot scores are undefined: no reference gives a value as it stands")
    return merge(scores, slots)


# ---- Table 2 of Li et al.: how well the two pointer networks sort.


def order_scores(
    orders: list[tuple[list[float], list[float]]],
) -> tuple[float | None, float | None]:
    """Accuracy and DLD of (predicted, true) orders. They list keys, so tied items are alike."""
    if not orders:
        log.warning("the ranking scores are undefined: the tables have no numbers to sort")
        return None, None
    right = sum(a == b for ours, true in orders for a, b in zip(ours, true, strict=True))
    alike = sum(1.0 if ours == true else dld.similarity(ours, true) for ours, true in orders)
    return 100 * right / sum(len(true) for _, true in orders), 100 * alike / len(orders)


@torch.no_grad()
def ranking_scores(model: TableModel | None, games: list[Any]) -> Scores:
    """Table 2: how well the pointer networks sort, for each task that the model was trained on.

    Departure: the paper's figures are teacher-forced, so one mistake cannot lead to another.
    Those are `_forced` here; the plain names are for sorting unaided. `--model separate` also gets
    `_original`, the paper's baseline that leaves each set in the table's order.
    """
    if model is None or not (model.nr or model.ir):
        return {}
    ways = ("", "_forced", "_original") if model.config.model == "separate" else ("", "_forced")
    orders: dict[str, list[tuple[list[float], list[float]]]] = defaultdict(list)

    def note(name: str, keys: Tensor, mask: Tensor, predicted: Tensor) -> None:
        rows = predicted.tolist(), keys.tolist(), mask.sum(dim=1).tolist()
        orders[name] += [(ours[:n], true[:n]) for ours, true, n in zip(*rows, strict=True)]

    device, tasks = device_of(model.eval()), {"nr": model.nr, "ir": model.ir}
    for indices in chunks(range(len(games)), 8):
        some = [model.vocab.encode(with_derived(games[i], model.config)) for i in indices]
        batch = collate(some, device)
        encoded = model.encoder(batch)
        groups = {
            "nr": number_sets(batch, encoded.by_column, model.config.nr_order),
            "ir": importance_sets(batch, encoded.by_row, model.config.ir_order),
        }
        for task, pointer in tasks.items():
            for sets in groups[task]:
                if pointer is not None and len(sets.example):
                    items, keys, mask = sort_sets(sets.items, sets.keys, sets.mask)
                    if "_original" in ways:
                        as_given = sets.keys.gather(1, (~sets.mask).argsort(dim=1, stable=True))
                        note(f"{task}_original", keys, mask, as_given)
                    # argmax breaks ties to the left, which in a sorted set is the answer. Flipped,
                    # a pointer that cannot tell two items apart gets no credit.
                    last = items.shape[1] - 1
                    unaided = last - pointer.predict(items.flip(1), mask.flip(1))
                    note(task, keys, mask, keys.gather(1, unaided))
                    forced = last - pointer(items, mask).flip(-1).argmax(dim=-1)
                    note(f"{task}_forced", keys, mask, keys.gather(1, forced))

    scores: Scores = {}
    for name in (task + way for task in tasks if tasks[task] for way in ways):
        scores[f"{name}_accuracy"], scores[f"{name}_dld"] = order_scores(orders[name])
    return scores


# ---- What the library and the commands do with a run. `args` holds the flags of a command.

DECODING = TABLE_DECODING
# The part that reads each flag.
NEEDS = {"threshold": "selector", "length_scale": "selector", "min_plan": "planner"}


def preset_for(splits: Splits, name: str) -> TableConfig:
    if splits.of_games:
        return TABLE_PRESETS[name]
    return for_plain_tables(TABLE_PRESETS[name], ranked=bool(splits.roles.id_column))


def train(args: Namespace) -> tuple[Run, TableModel | None]:
    """Train a run, or go on with one."""

    def preset_called(name: str) -> TableConfig:
        return preset_for(open_splits(args.data, args.encoding, roles=Roles.of(args)), name)

    # 1. Find the run folder. A resumed run remembers its data and its settings.
    device = join(choose_device(args.device))  # under torchrun, with the other processes
    run, config = Run.for_training(TASK, args, TableConfig, preset_called)

    # 2. Turn tables into tensors: records on one side, words and copies on the other.
    splits = open_splits(args.data, args.encoding, config.split_seed, Roles.of(config))
    config, vocab = replace(config, **splits.roles._asdict()), None
    if config.model != "temp":
        vocab, examples = prepare(splits, config, run.saved_vocab())
    for column, (_, stated) in vocab.slots.found.items() if isinstance(vocab, PlainVocab) else ():
        if stated < 0.01 and column not in splits.roles:
            log.warning(
                "the texts hardly ever state %s; do they spell it as the table does?", column
            )

    # 3. Train on the joint loss of eq. 18. The template has nothing to learn.
    torch.manual_seed(config.seed)
    model = build_model(vocab, class_in(args)).to(device) if vocab else None
    data = splits.source, args.encoding, splits.fingerprint("train", "valid")
    name = getattr(class_in(args), "__name__", "")
    run.begin(TASK, *data, config, vocab.to_json() if vocab else {}, name)
    if model:
        train_model(model, examples, run)
    leave()
    return run, model


def load(args: Namespace) -> TableModel | None:
    """The model of --run. HETD reads the earlier games of --data, if that is given."""
    model = load_model(Run(args.run), choose_device(args.device), args)
    parts = {name: getattr(model, part, None) for name, part in NEEDS.items()}
    parts["comparison_gain"] = model and model.config.comparisons
    parts["slot_cost"] = isinstance(model, TableModel) and isinstance(model.vocab, PlainVocab)
    if idle := [name for name in TABLE_DECODING if name in args and not parts.get(name, model)]:
        raise UserError(f"{flag(idle[0])} would have no effect on this run; leave it out")
    judged_on_a_split = "split" in args and not getattr(args, "input", None)
    if model and model.config.model == "hetd" and (args.data or judged_on_a_split):
        if "train" in (splits := data_for(args)):
            cast(GameVocab, model.vocab).remember(splits["train"])
        else:
            log.warning("%s has no train split, so HETD sees no earlier games", splits.source)
    return model


def data_for(args: Namespace) -> Splits:
    """The tables that a run or a file is judged on."""
    if args.run:
        roles = Roles.of(Run(args.run).config(TASK, TableConfig))
        return Run(args.run).open_data(TASK, args, partial(open_splits, roles=roles))
    seed = with_flags(TrainConfig(), args).split_seed
    return open_splits(args.data, args.encoding, seed, Roles.of(args))


def tables_in(
    given: Path | list[Any], model: TableModel | None, args: Namespace | None
) -> list[Any]:
    """The tables of a file or of some dicts, read as the run of `args` read its own."""
    if isinstance(given, Path):
        name, text = str(given), read_text(given, args.encoding if args else "utf-8")
    elif all(isinstance(table, Table) for table in given):
        return given
    else:
        name, text = "the examples", json.dumps(given, default=str)
    if args is None:
        return parse_tables(text, name, needs_text=True)
    config = Run(args.run).config(TASK, TableConfig)
    plain = isinstance(model.vocab, PlainVocab) if model else config.text_column
    if plain and not is_rotowire(text):
        records, roles = read_records(text, name), Roles.of(config)
        if roles.id_column not in records[0][1] and roles.id_column:  # It is all one table.
            records = [(place, cells | {roles.id_column: "1"}) for place, cells in records]
        return make_tables(records, roles)
    games = parse_games(text, name)
    if model and config.model == "hetd":
        cast(GameVocab, model.vocab).remember(games)
    return games


def summaries(model: TableModel | None, tables: list[Any], raw: bool, args: Namespace) -> list[str]:
    """The decoder's own text, or the supported text as ordinary prose."""
    precision = "bf16" if getattr(args, "bf16", False) else "fp32"
    if not raw and "length_scale" in args:
        raise UserError("--length-scale is for the raw text; leave it out, or add --raw")
    if raw:
        return write(model, tables, precision)
    texts = write_supported(model, tables, precision, getattr(args, "beam", 1))
    return list(map(detokenize, texts)) if texts and isinstance(tables[0], Game) else texts


def generate(model: TableModel | None, given: Path | list[Any], args: Namespace) -> list[str]:
    if args.data and not (model and model.config.model == "hetd"):
        raise UserError("--data would have no effect on this run; give the tables as --input")
    if args.wanted or args.show_topics:
        raise UserError("--topics and --show-topics are for reports; leave them out")
    return summaries(model, tables_in(given, model, args), args.raw, args)


def score_examples(texts: list[str], given: Path | list[Any], model: Any) -> Scores:
    """`d2t.score`, for whole examples."""
    tables = tables_in(given, model and model.writer, model and model.args)
    if len(texts) != len(tables):
        raise UserError(
            f"there are {len(tables)} tables, but {len(texts)} texts; give one for each"
        )
    device = choose_device(model.args.device if model else "cpu")
    return table_scores(texts, tables, model and model.data, device)


def teacher_for(args: Namespace, splits: Splits) -> Splits:
    if args.extractor_data and not splits.of_games:
        raise UserError("--extractor-data does not apply to plain tables; leave it out")
    return open_splits(args.extractor_data, args.encoding) if args.extractor_data else splits


def texts_of(args: Namespace, model: TableModel | None, tables: list[Any]) -> list[str]:
    if args.run:
        return summaries(model, tables, not args.supported, args)
    kind = "games" if isinstance(tables[0], Game) else "distinct tables"
    return read_texts(args.hyp, len(tables), f"{kind} in the {args.split} split", args.encoding)


def score(args: Namespace) -> tuple[list[str], Scores]:
    """The texts of a run or of a file, and their scores."""
    model, splits = load(args) if args.run else None, data_for(args)
    tables = splits[args.split]
    ranking = ranking_scores(model, tables)
    if model and model.config.model == "separate" and not args.output:
        return [], merge(ranking)
    texts, teacher = texts_of(args, model, tables), teacher_for(args, splits)
    return texts, merge(table_scores(texts, tables, teacher, choose_device(args.device)), ranking)


def tallies(systems: list[Namespace], splits: Splits) -> list[list[Tally]]:
    """The tallies of each run or file that `compare` is given, all by one extractor."""
    first, tables = systems[0], splits[systems[0].split]
    models = [load(args) if args.run else None for args in systems]
    texts = [texts_of(args, model, tables) for args, model in zip(systems, models, strict=True)]
    teacher = teacher_for(first, splits)
    if splits.of_games:
        extractor = extractor_of(teacher, choose_device(first.device))
        return [summary_tallies(own, tables, extractor) for own in texts]
    references, others = [table.references for table in tables], all_tables(splits)
    return [
        text_tallies(own, references, splits.tokens) + slot_tallies(own, tables, others)
        for own in texts
    ]
