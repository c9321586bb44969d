"""Cutting a summary down to what its box score supports.

This works on text alone, and needs no model. `judged` says which sentences may stay, and
`supported_part` retells the true counts of the others.
"""

import re
from collections import defaultdict
from collections.abc import Collection
from itertools import pairwise

from d2t.check_judges import Claim
from d2t.check_mentions import SPELLED, find_mentions, fold, own_units
from d2t.table_alignment import SUPPORTED, UNSUPPORTED, Tagged, phrases, tag_sentences
from d2t.table_baselines import result_sentence
from d2t.table_games import WEEKDAYS, Entity, Game

NOUNS = {"PTS": "points", "REB": "rebounds", "AST": "assists", "STL": "steals", "BLK": "blocks"}
# A model that was trained without tags cannot be asked for supported sentences. Of its own we keep
# those made of these words, which claim nothing that the checker misses. They are model-labelled.
PLAIN_WORDS = frozenset(
    """a an the and while as also with to go along including of for from in on he his they their who
    went had was were scored scoring added adding chipped finished recorded posted tallied totaled
    contributed provided grabbed dished out shot shooting point points rebound rebounds boards
    assist assists steal steals block blocks turnover turnovers minutes percent field floor free
    throw line pointers range beyond arc defeated beat routed held led way by game team high
    double triple off bench top scorer first second third fourth half quarter night""".split()
)
# "A 52 points", "one assists", a noun that has lost its number, a stutter, and a lone bracket.
BROKEN = re.compile(
    r"(\ban?|- point and) \d+ (percent|\w+s) |\b(one|and|,) (point|rebound|assist|steal|block)s "
    r"|\b(?P<word>\w+) (?P=word) |triple - triple|^[^(]*\)|\([^)]*$"
)
COUNT = rf"(\d+|{'|'.join(SPELLED.values())}) [a-z]+"
RETOLD = re.compile(rf"^(\S+ ){{1,5}}had ({COUNT} (,|and) )*{COUNT} \.$")  # as `retold` writes
REPEATABLE = ("RANK", "TEAM")  # as in "led the Owls with a team-high 30 points"


def judged(game: Game, tokens: list[str], known: Collection[int] = ()) -> list[Tagged]:
    """Each sentence with its tag. One that is garbled, or tells nothing new, is not supported.

    known: the phrases that a sentence must keep to. Without any, it must keep to PLAIN_WORDS.
    """
    sentences, said = [], set[tuple[str | None, str]]()
    plain = PLAIN_WORDS.union(own_units(game), SPELLED.values())
    for sentence in tag_sentences(game, tokens):
        text = " ".join(tokens[sentence.span])
        words = text.split()
        if not known:
            strange = [w for w in words if w.isalpha() and w.islower() and w not in plain]
        elif RETOLD.search(text):
            strange = []
        else:
            strange = next((run for code, run in phrases(game, words) if code not in known), [])
            # The phrase went wrong at its end, so its last real word is the one to do without.
            places = range(sentence.span.start, sentence.span.stop)
            at_fault = [i for word in strange for i in places if tokens[i] == word]
            sentence.doubtful.extend(slice(i, i + 1) for i in at_fault[-1:])
        facts = {(claim.entity, claim.type) for claim in sentence.claims}
        if facts <= said or strange or is_garbled(game, sentence, words):
            sentence = sentence._replace(tag=UNSUPPORTED)
        said |= facts if sentence.tag == SUPPORTED else set()
        sentences.append(sentence)
    return sentences


def is_garbled(game: Game, sentence: Tagged, words: list[str]) -> bool:
    """Whether a sentence repeats a claim, breaks its grammar, or misplaces a player."""
    told = [(c.entity, c.type) for c in sentence.claims if not c.type.endswith(REPEATABLE)]
    if len(set(told)) < len(told) or BROKEN.search(" ".join(words)):
        return True
    if not any(claim.type.startswith("PLAYER") for claim in sentence.claims):
        return "high" in words or "double" in words  # these are said of players
    return bool(sentence.unnamed) and any(m.rows[0] < 2 for m in find_mentions(game, words))


def with_full_names(game: Game, tokens: list[str]) -> list[str]:
    """A writer's "Dunn" follows an introduction, which this text may lack."""
    tokens, introduced = tokens.copy(), set[int]()
    for mention in find_mentions(game, tokens):
        row, span = mention.rows[0], slice(mention.start, mention.end)
        name = game.entities[row].name
        if len(mention.rows) == 1 and row > 1 and row not in introduced:
            introduced.add(row)
            if fold("".join(tokens[span])) != fold(name):
                tokens[span] = [name] + [""] * (mention.end - mention.start - 1)
    return " ".join(tokens).split()


def one_side_a_sentence(game: Game, tokens: list[str]) -> list[str]:
    """End a sentence where ", while" turns to a player of the other team."""
    for last, mention in reversed(list(pairwise(find_mentions(game, tokens)))):
        before, after = game.entities[last.rows[0]], game.entities[mention.rows[0]]
        joint = slice(mention.start - 2, mention.start)
        turns = not after.is_team and after.home != before.home
        if turns and tokens[joint] in ([",", "while"], [",", "and"]):
            tokens = [*tokens[: joint.start], ".", *tokens[joint.stop :]]
    return tokens


def with_team(game: Game, words: list[str], team: Entity | None) -> str:
    """A sentence, opened by "For the Owls ," if a reader would need that."""
    if team is None:
        return " ".join(words)
    opens_with_name = find_mentions(game, words)[0].start == 0
    first = words[0] if opens_with_name else words[0].lower()
    return " ".join(["For the", team.cells["TEAM-NAME"], ",", first, *words[1:]])


def retold(game: Game, claims: list[Claim], said: set[tuple[str | None, str]]) -> list[str]:
    """The true counts among some claims that are not yet said, as "Eve Dunn had 52 points ." """
    nouns = NOUNS | {column: column.lower() for column in own_units(game).values()}
    counts = defaultdict(list)
    for claim in claims:
        noun = nouns.get(claim.type.removeprefix("PLAYER-"))
        single = any(player.name == claim.entity for player in game.players)
        if noun and single and claim.correct and (claim.entity, claim.type) not in said:
            said.add((claim.entity, claim.type))
            number = SPELLED[str(claim.value)] if claim.value in range(10) else claim.value
            counts[claim.entity].append(f"{number} {noun[:-1] if claim.value == 1 else noun}")
    lines = (f"{name} had {' , '.join(listed)} ." for name, listed in counts.items())
    return " ".join(re.sub(r",(?=[^,]*$)", "and", line) for line in lines).split()


def supported_part(game: Game, text: str, known: Collection[int] = ()) -> str:
    """A tokenised text, with each sentence that fails `judged` cut down to its true counts."""
    tokens, retell = one_side_a_sentence(game, text.split()), True
    while True:  # changing a sentence can change whom the next one's "he" means
        tokens = with_full_names(game, tokens)
        sentences = judged(game, tokens, known)
        claims = [claim for line in sentences if line.tag == SUPPORTED for claim in line.claims]
        if all(line.tag == SUPPORTED for line in sentences):
            break
        said, kept = {(claim.entity, claim.type) for claim in claims}, []
        for line in sentences:
            if line.tag == SUPPORTED:
                kept += tokens[line.span]
            elif retell:
                kept += retold(game, line.claims, said)
        tokens, retell = kept, False
    lines = [with_team(game, tokens[line.span], line.unnamed) for line in sentences]
    if not any(claim.type == "TEAM-RESULT" for claim in claims):
        day = f"on {WEEKDAYS[game.day.weekday()]} ." if game.day else "."
        lines.insert(0, result_sentence(game).removesuffix(".") + day)
    # The article is written before the number that follows it has been chosen.
    return re.sub(r"\ba(?= (?:8\d?|11|18|eight|eleven|eighteen) )", "an", " ".join(lines))
