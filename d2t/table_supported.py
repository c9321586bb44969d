"""Judging whether a box score supports each sentence of a summary, for `table_mending`.

Extension: sports writers mention next games, streaks and injuries, so a model that has learned
from them does too, and can only make those up. No list could name all that may be invented, so
this one names what may be said. The search is kept to these words, and a sentence stays only if
the fact checker confirms each of its claims. The lists are model-labelled.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from d2t.check_judges import Claim, check_summary
from d2t.check_mentions import Sentence, own_units, read_sentences
from d2t.table_games import Game

# Words that claim nothing, or nothing that the fact checker does not read.
NEUTRAL = frozenset(
    """. , - ( ) % a an the and while as well also meanwhile with to go along including of for from
    in on across he his they their who went had own addition
    scored scoring added adding chipped chipping finished finishing recorded
    posted posting tallied tallying totaled totaling contributed provided supplied collected put up
    followed grabbed grabbing dished dishing shot shooting hit made
    point points rebound rebounds boards assist assists steal steals block blocks blocked shots
    turnover turnovers minute minutes percent fg 3pt ft field floor free throw throws line three 3
    pointer pointers long range deep beyond arc""".split()
)
RESULTS = frozenset(["defeated", "beat"])  # allowed only as the verb of a confirmed result
# Words that claim something more. They may stand only in these phrases, and only where the
# fact checker reads them as a claim.
JUDGING = frozenset(
    "led way by game team high double triple off bench top scorer out first second third fourth "
    "half quarter was were came".split()
)
PHRASES = re.compile(
    r"\b(?:(?P<claim>led(?: the (?:way|team)| by)?|top scorer|(?:game|team) - high|off the bench"
    r"|(?:double|triple) - double|out - scor(?:ed|ing))"
    r"|(?P<period>(?:first|second|third|fourth) (?:half|quarter))"
    r"|dish\w+ out|came(?= off)|as a team|(?:was|were)(?= led| the top))(?= )"
)
STATISTICS = frozenset("points rebounds boards assists steals blocks turnovers minutes".split())
TAKE_UP = ("put", "followed", "finished")
PLACES = frozenset("field floor line range deep arc pointer pointers throw throws".split())


def column_of(claim: Claim) -> str:
    return claim.type.removeprefix("PLAYER-")


def plain_words(game: Game) -> frozenset[str]:
    return NEUTRAL.union(own_units(game))


def is_fact(claim: Claim) -> bool:
    """Whether a claim is news, as a number or the result is. "Led the team" only adds to one."""
    return not re.search(r"(?:RANK|DOUBLE|ROLE|ORDER|TEAM|VENUE)$", claim.type)


def phrases_are_read(tokens: list[str], sentence: Sentence, claims: list[Claim]) -> bool:
    """Whether the checker has judged each "led", "game - high", "off the bench" and so on."""
    text = " ".join(tokens[i].lower() for i in sentence.span) + " "
    phrases = list(PHRASES.finditer(text))
    periods = sum(phrase.lastgroup == "period" for phrase in phrases)
    if periods > any(re.search("_QTR|_HALF", claim.type) for claim in claims):
        return False
    if "as a team" in text and any(claim.type.startswith("PLAYER") for claim in claims):
        return False
    starts = {claim.start - sentence.span.start for claim in claims}
    read = (text.count(" ", 0, p.start()) in starts for p in phrases if p["claim"])
    return all(read) and JUDGING.isdisjoint(PHRASES.sub("", text).split())


def words_are_plain(game: Game, tokens: list[str], sentence: Sentence, claims: list[Claim]) -> bool:
    """Whether every word is a name, a claim, or one of those listed and in its proper place."""
    spans = [(m.start, m.end) for m in sentence.mentions] + [(c.start, c.end) for c in claims]
    rest = set(sentence.span) - {i for start, end in spans for i in range(start, end)}
    if (
        rest & sentence.numbers.keys()
        or {tokens[i].lower() for i in rest} - plain_words(game) - JUDGING
    ):
        return False
    # A statistic needs a number of its own. "Led the team in assists" is another claim, and so is
    # the end of "shot 42 percent from the field and three - point range".
    counted = {claim.end + gap for claim in claims for gap in (0, 1)}
    hyphenated = (
        tokens[c.end] == "-" and tokens[c.end + 1] in ("point", "rebound", "assist") for c in claims
    )
    if any(hyphenated) and "double" not in {tokens[i] for i in rest}:
        return False  # "had a 16 - point", with no noun to follow
    for claim in claims:
        article, noun = tokens[claim.start - 1] == "a", tokens[claim.end]
        if noun in STATISTICS | {"percent"} and (article or (claim.value == 1 and noun[-1] == "s")):
            return False  # "scored a 23 points", "one rebounds"
    shots, shooting = {claim.end for claim in claims if re.search("-F[GT]", claim.type)}, False
    for i in sentence.span:
        shooting = (shooting or i in shots) and tokens[i] not in ("and", ",", "while")
        if (tokens[i] in STATISTICS and i not in counted) or (tokens[i] in PLACES and not shooting):
            return False
    return True


def clauses_have_claims(
    game: Game, tokens: list[str], sentence: Sentence, claims: list[Claim]
) -> bool:
    """Kept from the words it wants, the decoder pads: ", while the Owls finished in scoring"."""
    span = sentence.span
    starts = [i for i in span if tokens[i] == "while" or tokens[i : i + 3] == [",", "and", "the"]]
    clauses = pairwise([span.start, *starts, span.stop])
    stranded = (tokens[i] == "up" and tokens[i - 1] not in TAKE_UP for i in span)  # "made up for"
    return not any(stranded) and all(any(a <= c.start < b for c in claims) for a, b in clauses)


def owners_are_clear(
    game: Game, tokens: list[str], sentence: Sentence, claims: list[Claim]
) -> bool:
    """Whether the names, and who is said to be with whom, claim nothing that is unchecked."""
    named = {game.entities[row].name for mention in sentence.mentions for row in mention.rows}
    owners = {claim.entity for claim in claims}
    everyone = [entity for entity in game.entities if entity.name in named | owners]
    players = [entity for entity in everyone if not entity.is_team]
    versus = any(claim.type.endswith(("RESULT", "_LEAD")) for claim in claims)
    rivals = (a.type == b.type and b.start == a.end + 1 for a, b in pairwise(claims))
    joined = (
        min(a.rows + b.rows) > 1 and tokens[a.end : b.start] == ["and"]
        for a, b in pairwise(sentence.mentions)
    )
    places = (m for m in sentence.mentions if tokens[m.start - 1] == "in")
    doubts = [
        any(player.name not in owners for player in players),  # named, but given no number
        players and players != everyone and len({e.home for e in everyone}) > 1,  # the other team's
        versus and sorted(m.rows for m in sentence.mentions) != [[0], [1]],  # who beat whom?
        not versus and any(rivals),  # in whose favour was 30 - 20?
        len(sentence.mentions) > len(named),  # "the Heat held the Heat to"
        any(joined),  # is "off the bench" said of both?
        any(m.rows != [0] for m in places),  # "in Boston" says where the game was played
    ]
    return not any(doubts)


class Verdict(NamedTuple):
    """One sentence, whether it may stay, and the facts that it states."""

    text: str
    good: bool  # whether it is supported, and says nothing twice
    claims: list[Claim]


def verdicts(game: Game, text: str) -> Iterator[Verdict]:
    """One for each sentence of a tokenised text."""
    tokens, found = text.split(), check_summary(game, text, lenient=False)
    # That a player follows one from the other side is awkward, but it is not false.
    found = [claim for claim in found if claim.type != "PLAYER-CONTEXT"]
    said: set[tuple[str | None, str]] = set()
    for sentence in read_sentences(game, tokens):
        claims = [claim for claim in found if claim.start in sentence.span]
        facts = list(filter(is_fact, claims))
        news = {(claim.entity, claim.type) for claim in facts}
        praise = {(c.entity, c.type, tokens[c.start]) for c in claims if not is_fact(c)}
        whole = tokens[sentence.span[-1]] == "." and len(news) + len(praise) == len(claims)
        true = bool(facts) and all(claim.correct for claim in claims)
        rules = words_are_plain, clauses_have_claims, owners_are_clear
        good = whole and true and not news & said and phrases_are_read(tokens, sentence, claims)
        good = good and all(rule(game, tokens, sentence, facts) for rule in rules)
        said |= news if good else set()
        yield Verdict(" ".join(tokens[i] for i in sentence.span), good, facts)
