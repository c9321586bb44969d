"""The scores of Li et al.'s Tables 1 and 2, and what `eval.py` does for games."""

import logging
from argparse import Namespace
from collections import defaultdict

import numpy as np
import torch
from torch import Tensor

from d2t import dld
from d2t.batching import chunks, collate
from d2t.check_judges import check_summary, is_wording
from d2t.config import TABLE_DECODING, TableConfig, TrainConfig, flag, with_flags
from d2t.devices import choose_device, device_of
from d2t.files import UserError, read_texts
from d2t.li_ranking import importance_sets, number_sets
from d2t.pointer import sort_sets
from d2t.prose import detokenize, sentences, tokenize
from d2t.runs import Run, cached, fingerprint
from d2t.table_data import summarised, with_derived
from d2t.table_facts import FACT_SCORES, Extractor, Fact, fact_scores, from_counts, load_extractor
from d2t.table_games import MAX_TOKENS, Game, read_games
from d2t.table_model import TASK, TableModel, load_model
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


def extractor_of(teacher: Splits, device: torch.device) -> Extractor | None:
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
    summaries: list[str], games: list[Game], teacher: Splits, device: torch.device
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
def ranking_scores(model: TableModel | None, games: list[Game]) -> Scores:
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


# ---- What the commands of `eval.py` do for game summaries.

# The part that reads each flag.
NEEDS = {"threshold": "selector", "length_scale": "selector", "min_plan": "planner"}


def earlier_games(args: Namespace, given: list[Game] | None) -> list[Game]:
    """The tables that HETD may read: the training split's, and those of --input.

    With --input, the training data is opened only if --data names it, so a run needs no other file.
    """
    if getattr(args, "input", None):
        given = given or read_games(args.input, args.encoding)
        return (data_for(args)["train"] if args.data else []) + given
    if "train" in (splits := data_for(args)):
        return splits["train"]
    log.warning("%s has no train split, so HETD sees no earlier games", splits.source)
    return []


def load(args: Namespace, given: list[Game] | None = None) -> TableModel | None:
    """The model of --run.  given: the games of --input, if they have been read already."""
    model = load_model(Run(args.run), choose_device(args.device), args)
    parts = {name: getattr(model, part, None) for name, part in NEEDS.items()}
    parts["comparison_gain"] = model and model.config.comparisons
    if idle := [name for name in TABLE_DECODING if name in args and not parts.get(name, model)]:
        raise UserError(f"{flag(idle[0])} would have no effect on this run; leave it out")
    if model and model.config.model == "hetd":
        model.vocab.remember(earlier_games(args, given))
    return model


def summaries(model: TableModel | None, games: list[Game], raw: bool, args: Namespace) -> list[str]:
    """The decoder's own text as tokens, or the supported text as ordinary prose."""
    precision = "bf16" if getattr(args, "bf16", False) else "fp32"
    if not raw and "length_scale" in args:
        raise UserError("--length-scale is for the raw text; leave it out, or add --raw")
    if raw:
        return write(model, games, precision)
    return list(map(detokenize, write_supported(model, games, precision, getattr(args, "beam", 1))))


def data_for(args: Namespace) -> Splits:
    """The games that a run or a file is judged on."""
    if args.run:
        return Run(args.run).open_data(TASK, args, open_splits)
    return open_splits(args.data, args.encoding, with_flags(TrainConfig(), args).split_seed)


def teacher_for(args: Namespace, splits: Splits) -> Splits:
    return open_splits(args.extractor_data, args.encoding) if args.extractor_data else splits


def texts_of(args: Namespace, model: TableModel | None, games: list[Game]) -> list[str]:
    if args.run:
        return summaries(model, games, not args.supported, args)
    return read_texts(args.hyp, len(games), f"games in the {args.split} split", args.encoding)


def score(args: Namespace) -> tuple[list[str], Scores]:
    """The texts of a run or of a file, and their scores."""
    model, splits = load(args) if args.run else None, data_for(args)
    games = splits[args.split]
    ranking = ranking_scores(model, games)
    if model and model.config.model == "separate" and not args.output:
        return [], merge(ranking)
    texts, teacher = texts_of(args, model, games), teacher_for(args, splits)
    return texts, merge(summary_scores(texts, games, teacher, choose_device(args.device)), ranking)


def tallies(systems: list[Namespace], splits: Splits) -> list[list[Tally]]:
    """The tallies of each run or file that `compare` is given, all by one extractor."""
    first, games = systems[0], splits[systems[0].split]
    models = [load(args) if args.run else None for args in systems]
    texts = [texts_of(args, model, games) for args, model in zip(systems, models, strict=True)]
    extractor = extractor_of(teacher_for(first, splits), choose_device(first.device))
    return [summary_tallies(own, games, extractor) for own in texts]


def generate(args: Namespace) -> list[str]:
    if args.data and Run(args.run).config(TASK, TableConfig).model != "hetd":
        raise UserError("--data would have no effect on this run; give the games as --input")
    if args.wanted or args.show_topics:
        raise UserError("--topics and --show-topics are for reports; leave them out")
    games = read_games(args.input, args.encoding)
    return summaries(load(args, games), games, args.raw, args)
