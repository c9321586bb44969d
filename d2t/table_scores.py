"""Everything that `eval.py score` reports about game summaries: Tables 1 and 2 of Li et al."""

import logging

import torch

from d2t.cache import cached, fingerprint
from d2t.check_judges import check_summary, is_wording
from d2t.files import UserError
from d2t.prose import sentences, tokenize
from d2t.table_data import summarised
from d2t.table_extractor import load_extractor
from d2t.table_facts import FACT_SCORES, Fact, fact_scores, percent
from d2t.table_games import MAX_TOKENS, Game
from d2t.table_splits import Splits
from d2t.text_scores import Scores, merge, text_scores

log = logging.getLogger(__name__)


def summary_scores(
    summaries: list[str], games: list[Game], teacher: Splits, device: torch.device
) -> Scores:
    """Table 1: the text metrics, and RG, CS and CO by the extractor trained on `teacher`."""
    for number, summary in enumerate(summaries, 1):
        if len(summary.split()) > MAX_TOKENS:
            raise UserError(
                f"summary {number} is over the limit of {MAX_TOKENS} tokens; give one a line"
            )
    references = [game.summary for game in summarised(games)]
    scores = text_scores(summaries, [" ".join(tokens) for tokens in references], interval=True)
    scores = merge(scores, blunders(summaries, games))
    if "train" not in teacher:
        log.warning(
            "RG, CS and CO are undefined: %s has no train split to teach the fact extractor; "
            "borrow one with --extractor-data rotowire",
            teacher.source,
        )
        return merge(scores, dict.fromkeys(FACT_SCORES))
    extractor = load_extractor(teacher, device)
    stated = extractor.extract(games, [tokenize(summary) for summary in summaries])

    def read_references() -> list[list[tuple[object, ...]]]:
        return [list(map(tuple, facts)) for facts in extractor.extract(games, references)]

    code = ["table_extractor", "check_mentions", "prose"]
    gold = cached(f"facts-{fingerprint([extractor.signature, *games], code)}", read_references)
    facts = fact_scores(stated, [list(map(Fact._make, facts)) for facts in gold], games)
    return merge(scores, facts, {"signature": extractor.signature})


def blunders(summaries: list[str], games: list[Game]) -> Scores:
    """Extension: the faults that a reader sees at once, and that RG does not.

    RG counts a wrong winner as nothing, and a repeated sentence as nothing new. Each score is the
    percentage of summaries with the fault, except `false_wording`: that is the percentage of the
    claims in words about a player ("led the team", "off the bench") that the table contradicts.
    They come from the fact checker, and need no training.
    """
    kinds = {
        "wrong_winner": "TEAM-RESULT",
        "wrong_score": "TEAM-PTS",
        "wrong_weekday": "TEAM-WEEKDAY",
    }
    counts = dict.fromkeys([*kinds, "repeats"], 0)
    wording: list[bool | None] = []
    for summary, game in zip(summaries, games, strict=True):
        claims = check_summary(game, summary)
        wording += [claim.correct for claim in claims if is_wording(claim)]
        wrong = {claim.type for claim in claims if claim.correct is False}
        for name, kind in kinds.items():
            counts[name] += kind in wrong
        tokens = tokenize(summary)
        lines = [tuple(tokens[i] for i in span) for span in sentences(tokens)]
        counts["repeats"] += len(set(lines)) < len(lines)
    scores: Scores = {name: 100 * count / len(games) for name, count in counts.items()}
    scores["false_wording"] = percent(wording.count(False), len(wording) - wording.count(None))
    if scores["false_wording"] is None:
        log.warning("false_wording is undefined: no summary makes a claim in words about a player")
    return scores
