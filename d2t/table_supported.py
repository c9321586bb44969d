"""Cutting a summary down to what its box score supports.

This works on text alone, and needs no model. `judged` says which sentences may stay, and
`supported_part` retells the true counts of the others, and adds what the summary still lacks.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import cycle, pairwise

from d2t.check_judges import Claim
from d2t.check_mentions import SPELLED, find_mentions, fold, own_units
from d2t.table_alignment import SUPPORTED, UNSUPPORTED, Cell, Tagged, phrases, tag_sentences
from d2t.table_games import WEEKDAYS, Entity, Game
from d2t.table_templates import COUNTED, counted, result_sentence, team_sentences, top_scorers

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
BROKEN = re.compile(
    r"(\ban?|- point and) \d+ (percent|\w+s) "  # "a 52 points"
    r"|\b(one|and|,) (point|rebound|assist|steal|block)s "  # "one assists", or a lost number
    r"|\b(?P<word>\w+) (?P=word) |triple - triple|\bled .* led\b(?! the bench)"  # stutters
    r"|^[^(]*\)|\([^)]*$"  # a lone bracket
    r"|, (scor|post|total|finish)ing (?!.*while).* and [a-z]+ed "  # "scoring 19 and grabbed seven"
    r"|^(?!.*(, \w+ing|while)).* and \w+ing "  # "scored 19 and grabbing seven"
    r"|\bzero "  # It is no news.
    r"|had an? \d+ - \d+ "  # The checker takes this score either way round; a reader does not.
)
Facts = set[tuple[str | None, str]]  # each an entity's name, and a type of claim
# The model writes "also" and the like of a new player, whether or not the last one did the same.
LIKEWISE = re.compile(r"^(?!He )([^,]*?) also\b(?! includ)| as well(?! as)| of his own")
SEQUEL = re.compile(r"^([^,]*?) (added|chipped in( with)?|followed( up)? with)\b")  # to a team-mate
LED_BENCH = re.compile(r"\b(led|paced|for) the bench|bench was led")
REPEATABLE = ("RANK", "TEAM")  # as in "led the Owls with a team-high 30 points"


def judged(game: Game, tokens: list[str], known: Collection[int] = ()) -> list[Tagged]:
    """Each sentence with its tag. One that is garbled, or tells nothing new, is not supported.

    known: the phrases that a sentence must keep to. Without any, it must keep to PLAIN_WORDS.
    """
    sentences, said = [], Facts()
    side: dict[str | None, bool] = {player.name: player.home for player in game.players}
    holders: dict[tuple[bool, str, object], str | None] = {}
    plain = PLAIN_WORDS.union(own_units(game), SPELLED.values())
    for sentence in tag_sentences(game, tokens):
        text = " ".join(tokens[sentence.span])
        words = text.split()
        if not known:
            strange = [w for w in words if w.isalpha() and w.islower() and w not in plain]
        elif COUNTED.search(text):
            strange = []
        else:
            strange = next((run for code, run in phrases(game, words) if code not in known), [])
            # The phrase went wrong at its end, so its last real word is the one to do without.
            places = range(sentence.span.start, sentence.span.stop)
            at_fault = [i for word in strange for i in places if tokens[i] == word]
            sentence.doubtful.extend(slice(i, i + 1) for i in at_fault[-1:])
        facts = {(claim.entity, claim.type) for claim in sentence.claims}
        # Two tied players may each be called second on the team, but not one after the other.
        ranks = [c for c in sentence.claims if c.type.endswith("RANK") and c.entity in side]
        taken = (
            holders.get((side[c.entity], c.type, c.value), c.entity) != c.entity for c in ranks
        )
        again = facts <= said or any(kind == "TEAM-WINS" for _, kind in facts & said)
        if again or any(taken) or strange or is_garbled(game, sentence, words):
            sentence = sentence._replace(tag=UNSUPPORTED)
        if sentence.tag == SUPPORTED:
            said |= facts
            holders |= {(side[c.entity], c.type, c.value): c.entity for c in ranks}
        sentences.append(sentence)
    return sentences


def is_garbled(game: Game, sentence: Tagged, words: list[str]) -> bool:
    """Whether a sentence repeats a claim, breaks its grammar, or misplaces a player."""
    told = [(c.entity, c.type) for c in sentence.claims if not c.type.endswith(REPEATABLE)]
    if len(set(told)) < len(told) or BROKEN.search(" ".join(words)):
        return True
    if not any(claim.type.startswith("PLAYER") for claim in sentence.claims):
        return "high" in words or "double" in words  # these are said of players
    doubled = {claim.entity for claim in sentence.claims if claim.value == "double-double"}
    for player in (player for player in game.players if player.name in doubled):
        if all((player.number(column) or 0) >= 10 for column in ("PTS", "REB", "AST")):
            return True  # It was a triple-double.
    # The checker lets a reserve who "led the way" have led just the bench. A reader would not.
    if any("BENCH_PTS_RANK" in c.type for c in sentence.claims) and not LED_BENCH.search(
        " ".join(words)
    ):
        return True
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
    words = SEQUEL.sub(r"\1 had", " ".join(words)).split()
    opens_with_name = find_mentions(game, words)[0].start == 0
    first = words[0] if opens_with_name else words[0].lower()
    return " ".join(["For the", team.cells["TEAM-NAME"], ",", first, *words[1:]])


def retold(game: Game, claims: list[Claim], said: Facts) -> list[str]:
    """The true counts among some claims that are not yet said."""
    columns, players = defaultdict(list), {player.name: player for player in game.players}
    for claim in claims:
        if claim.entity in players and claim.correct and (claim.entity, claim.type) not in said:
            said.add((claim.entity, claim.type))
            columns[claim.entity].append(claim.type.removeprefix("PLAYER-"))
    return [word for name in columns for word in counted(game, players[name], columns[name])]


def with_players(
    game: Game, tokens: list[str], lines: list[Tagged], cells: Sequence[Cell]
) -> list[str]:
    """Add each player of `cells` whose points are untold, in his place among his team-mates."""
    said = {(claim.entity, claim.type) for line in lines for claim in line.claims}
    ranked, additions = top_scorers(game.players), defaultdict[int, list[str]](list)
    for player in ranked:
        own = {column for row, column in cells if game.entities[row] is player}
        columns = [column for column in own if (player.name, f"PLAYER-{column}") not in said]
        if "PTS" in columns:
            side = [other.name for other in ranked if other.home == player.home]
            # Each sentence about his side, with the place of the best scorer that it tells of.
            places = ([side.index(c.entity) for c in s.claims if c.entity in side] for s in lines)
            about = [(s.span, min(found)) for s, found in zip(lines, places, strict=True) if found]
            lower = (span.start for span, place in about if place > side.index(player.name))
            at = next(lower, about[-1][0].stop if about else len(tokens))
            additions[at] += counted(game, player, columns)
    return [word for i, token in enumerate([*tokens, ""]) for word in [*additions[i], token]][:-1]


def varied(lines: list[str]) -> Iterator[str]:
    """Several plain sentences in a row would all say "had"."""
    verbs = cycle(["added", "finished with", "contributed"])
    for before, line in pairwise(["", *lines]):
        again = " had " in before and COUNTED.search(line) and not line.startswith("For the")
        yield line.replace(" had ", f" {next(verbs)} ") if again else line


def supported_part(
    game: Game, text: str, known: Collection[int] = (), needed: Sequence[Cell] = ()
) -> str:
    """A tokenised text, with each sentence that fails `judged` cut down to its true counts.

    needed: cells that are stated plainly where the text, so cut, does not have them.
    """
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
    if (completed := with_players(game, tokens, sentences, needed)) != tokens:
        tokens, sentences = completed, list(tag_sentences(game, completed))
    lines = []
    for line in sentences:
        words = LIKEWISE.sub(r"\1", " ".join(tokens[line.span])).split()
        lines.append(with_team(game, words, line.unnamed))
    if not any(claim.type == "TEAM-RESULT" for claim in claims):
        day = f"on {WEEKDAYS[game.day.weekday()]} ." if game.day else "."
        lines.insert(0, result_sentence(game).removesuffix(".") + day)
    said = {(claim.entity, claim.type) for claim in claims}
    untold = [(r, c) for r, c in needed if (game.entities[r].name, c) not in said]
    lines[1:1] = team_sentences(game, untold)
    # The article is written before the number that follows it has been chosen.
    return re.sub(r"\ba(?= (?:8\d?|11|18|eight|eleven|eighteen) )", "an", " ".join(varied(lines)))
