"""Writing about tables: the decoder's own text, or only what the table supports.

`write` and `write_supported`, at the end of this file, are the two ways. Before them come what the
second needs for a game, where the model is asked for supported sentences (see `table_alignment`):
plain sentences from templates, the rules by which a sentence may stay, and the search's guard.
"""

import logging
import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, compress, cycle, pairwise
from typing import Any, NamedTuple, cast

import torch
import torch.nn.functional as F
from torch import Tensor

from d2t.batching import collate, select
from d2t.check_judges import Claim, role
from d2t.check_phrases import SPELLED, find_mentions, fold, number_at, own_units
from d2t.devices import device_of, warn_once, write_all
from d2t.files import UserError
from d2t.kernels import fast_loop
from d2t.li_decoder import State
from d2t.prose import STOPS, pieces
from d2t.search import Rule, beam_search
from d2t.table_alignment import (
    FALSE,
    SUPPORTED,
    TAGS,
    UNSUPPORTED,
    Cell,
    Slots,
    Tagged,
    phrases,
    tag_sentences,
)
from d2t.table_data import HIDDEN, Example, GameVocab, PlainVocab, with_derived
from d2t.table_extensions import Memory
from d2t.table_files import Table
from d2t.table_games import MISSING, WEEKDAYS, Entity, Game
from d2t.table_model import TableModel
from d2t.vocab import END, PAD, START

# ---- TEMP (Wiseman et al. 2017), the baseline with no network: Li et al., section 4.3.


def fill(phrase: str, entity: Entity, columns: str) -> str:
    """The phrase with these cells in it, or nothing if one is missing."""
    values = [entity.cells.get(column, MISSING) for column in columns.split()]
    return "" if MISSING in values else phrase.format(*values)


def winner_first(game: Game) -> list[Entity]:
    return game.teams if game.home_won else game.teams[::-1]


def result_sentence(game: Game) -> str:
    teams = winner_first(game)
    first, second = (t.name + fill(" ( {} - {} )", t, "TEAM-WINS TEAM-LOSSES") for t in teams)
    points = [fill("{}", team, "TEAM-PTS") for team in teams]
    if not all(points):
        return f"The {first} played the {second} ."
    verb = "drew with" if game.home_won is None else "defeated"
    return f"The {first} {verb} the {second} {points[0]} - {points[1]} ."


def top_scorers(players: list[Entity]) -> list[Entity]:
    played = [player for player in players if player.number("PTS") is not None]
    return sorted(played, key=lambda player: -(player.number("PTS") or 0))


def scorer_sentence(player: Entity) -> str:
    shots = fill(" ( {} - {} FG , {} - {} 3PT , {} - {} FT )", player, "FGM FGA FG3M FG3A FTM FTA")
    rebounds = fill(" to go with {} rebounds", player, "REB")
    return f"{player.name} scored {player.cells['PTS']} points{shots}{rebounds} ."


def template(game: Game) -> str:
    """The result, the six top scorers and a stock ending."""
    winner, loser = winner_first(game)
    lines = [result_sentence(game), *map(scorer_sentence, top_scorers(game.players)[:6])]
    # The original always names the same two opponents; the table has none to offer.
    lines.append(
        f"The {winner.name} ' next game will be at home against the Dallas Mavericks , "
        f"while the {loser.name} will travel to play the Bulls ."
    )
    return " ".join(lines)


# ---- Extension: what no summary should lack, and a plain way to say it.

NOUNS = {"PTS": "points", "REB": "rebounds", "AST": "assists", "STL": "steals", "BLK": "blocks"}
DETAILS = {"FGM FGA": " on {} - of - {} shooting", "MIN": " in {} minutes"}
COUNT = rf"(\d+|{'|'.join(SPELLED.values())}) [a-z]+"
COUNTED = re.compile(  # matches what `counted` writes
    rf"^(\S+ ){{1,5}}had ({COUNT} (,|and) )*{COUNT} "
    r"(on \S+ - of - \S+ shooting )?(in \S+ minutes )?(off the bench )?\.$"
)
QUARTERS = {f"TEAM-PTS_QTR{n}": nth for n, nth in enumerate("first second third fourth".split(), 1)}
TURNING = 8  # points by which the winner must have won a quarter, for it to be told
TEAM_PHRASES = {
    "shot": {
        "TEAM-FG_PCT": "percent from the field",
        "TEAM-FG3_PCT": "percent from three - point range",
    },
    "had": {"TEAM-REB": "rebounds", "TEAM-AST": "assists", "TEAM-TOV": "turnovers"},
}


def newsworthy(game: Game) -> list[Cell]:
    """Each side's top scorer, its best reserve if in double figures, and the turning quarter."""
    cells = []
    for team in game.teams:
        side = top_scorers([player for player in game.players if player.home == team.home])
        for star in side[:1]:
            high = [c for c in ("REB", "AST") if (star.number(c) or 0) >= 5]
            shots = [c for c in ("FGM", "FGA") if star.number(c) is not None]
            cells += [(game.entities.index(star), c) for c in ("PTS", *high, *shots)]
        reserves = [player for player in side if role(game, player) == "bench"]
        if reserves and (reserves[0].number("PTS") or 0) >= 10:
            cells.append((game.entities.index(reserves[0]), "PTS"))
    leads = {}
    for column in QUARTERS:
        won, lost = (team.number(column) for team in winner_first(game))
        leads[column] = 0 if won is None or lost is None else won - lost
    best = max(leads, key=leads.__getitem__)
    if game.home_won is not None and leads[best] >= TURNING:
        cells += [(0, best), (1, best)]
    return cells


def listed(items: list[str]) -> str:
    return " and ".join(filter(None, [" , ".join(items[:-1]), *items[-1:]]))


def counted(game: Game, player: Entity, columns: Collection[str]) -> list[str]:
    """Some of a player's numbers, as "Eve Dunn had 52 points and one assist ." Zero is no news."""
    nouns = NOUNS | {column: column.lower() for column in own_units(game).values()}
    counts = []
    for column, noun in nouns.items():
        if column in columns and (value := player.number(column)):
            number = SPELLED[player.cells[column]] if value in range(10) else player.cells[column]
            counts.append(f"{number} {noun[:-1] if value == 1 else noun}")
    details = [
        fill(text, player, of) for of, text in DETAILS.items() if {*of.split()} <= {*columns}
    ]
    if "PTS" in columns and role(game, player) == "bench":
        details.append(" off the bench")
    return f"{player.name} had {listed(counts)}{''.join(details)} .".split() if counts else []


def team_sentences(game: Game, cells: Collection[Cell]) -> Iterator[str]:
    """The teams' numbers among some cells, with the winner's first."""
    teams = winner_first(game)
    for column, nth in QUARTERS.items():
        won, lost = (team.number(column) or 0 for team in teams)
        if {(0, column), (1, column)} <= {*cells} and won - lost >= TURNING:
            winner, loser = (team.cells["TEAM-NAME"] for team in teams)
            score = " - ".join(team.cells[column] for team in teams)
            yield f"The {winner} outscored the {loser} {score} in the {nth} quarter ."
    for verb, wording in TEAM_PHRASES.items():
        clauses = []
        for team in teams:
            columns = [c for c in wording if (game.entities.index(team), c) in cells]
            if counts := [f"{team.cells[column]} {wording[column]}" for column in columns]:
                clauses.append(f"{team.cells['TEAM-NAME']} {verb} {listed(counts)}")
        if clauses:
            yield f"The {' , while the '.join(clauses)} ."


# ---- Cutting a summary down to what its box score supports.
#
# This works on text alone, and needs no model. `judged` says which sentences may stay, and
# `supported_part` retells the true counts of the others, and adds what the summary still lacks.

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


# ---- Extension: the search for a supported summary, with the fact checker as its guard.
#
# Each sentence is checked as soon as it ends. One that fails is taken back: the decoder returns to
# the state that it had before, and writes another. The rules below prevent most such failures.
#
# B games   K beams   R rows   C columns   L layers of the LSTM   D width

TRIES = 2  # times that one sentence may be taken back; if it still fails, it is retold plainly
LONGEST = 60  # tokens in a sentence


@dataclass
class Rewindable(State):
    """The decoder's state, and what it takes to begin the present sentence again."""

    first_hidden: Tensor  # (B, K, L, D)  the LSTM's h and c before that sentence
    first_cell: Tensor
    first_output: Tensor  # (B, K, D)  and the last output
    barred: Tensor  # (B, K, TRIES)  an action to do without, from each try that has failed
    game: Tensor  # (B, K)  which game this is, since finished ones leave the batch


@dataclass
class Guard:
    """The decoder's step, with the fact checker to take back each sentence that fails."""

    model: TableModel
    games: list[Game]
    shown: list[Game]  # only the rows that the decoder is shown, by which its copies are numbered
    known: Collection[int]  # see `judged`

    @property
    def in_order(self) -> bool:
        """Whether the players are told one by one, as they are unless a length is asked for."""
        return self.model.config.selection and self.model.config.min_length is None

    def rules(self) -> list[Rule]:
        return [stop_rambling(self.model), *[player_by_player(self.model)] * self.in_order]

    def start(self, state: State) -> Rewindable:
        game = torch.arange(len(self.games), device=state.output.device).unsqueeze(1)
        first = (part.clone() for part in (state.hidden, state.cell, state.output))
        return Rewindable(*(*state, *first, game.new_zeros(len(game), 1, TRIES), game))

    def fault(self, game: int, actions: list[int]) -> int | None:
        """An action that the last of two sentences should do without, or None if it may stay.

        That is the longest token of the first claim that failed, such as the "bench" of "off the
        bench". Barring just its last token would only swap one lie for another.
        """
        tokens = [self.model.vocab.token(self.shown[game], action) for action in actions]
        lines = judged(self.games[game], tokens, self.known)
        if not lines or lines[-1].tag == SUPPORTED:
            return None
        for span in (*lines[-1].doubtful, lines[-1].span):
            places = [i for i in range(len(actions))[span] if tokens[i] not in ("", ".")]
            words = [i for i in places if actions[i] < self.model.decoder.words]
            if places:
                return actions[max(words or places, key=lambda i: len(tokens[i]))]
        return None

    def step(self, memory: Memory, state: Rewindable, history: Tensor) -> tuple[Tensor, Rewindable]:
        """As `Decoder.predict`, but it first rewinds each text whose last sentence has failed.

        The history is changed in place. What is left of it moves to the end, with PAD in front.
        """
        stop, (hidden, cell, output, _, *first, barred, game) = self.model.vocab.words["."], state
        for b, k in (history[..., -1] == stop).nonzero().tolist():
            actions, tries = history[b, k].tolist(), int(barred[b, k].count_nonzero())
            starts = [i + 1 for i, action in enumerate(actions[:-1]) if action in (START, stop)]
            recent = actions[starts[-2:][0] :]  # "he" needs the sentence before
            fault = self.fault(int(game[b, k]), recent) if tries < TRIES else None
            parts = zip((hidden, cell, output), first, strict=True)
            if fault is None:  # The next sentence begins from here.
                for now, before in parts:
                    before[b, k] = now[b, k]
                barred[b, k] = PAD
            else:
                for now, before in parts:
                    now[b, k] = before[b, k]
                barred[b, k, tries] = fault
                history[b, k] = F.pad(history[b, k, : starts[-1]], (len(actions) - starts[-1], 0))
        if self.in_order:
            # The players are told in the order of their rows, so those after the next are hidden.
            rows = torch.arange(memory.present.shape[1], device=history.device)
            visible = rows <= next_player(self.model, memory, history).amax(dim=1, keepdim=True)
            memory = replace(memory, present=memory.present & visible.unsqueeze(-1))
        log_probs, new = self.model.decoder.predict(memory, state, history)
        log_probs.scatter_(-1, barred, -math.inf)
        return log_probs, Rewindable(*(*new, *first, barred, game))


def next_player(model: TableModel, memory: Memory, history: Tensor) -> Tensor:
    """The first player's row that has chosen numbers, of which none is told; or else R.  (B, K)"""
    chosen = memory.chosen.unsqueeze(1)  # (B, 1, R, C)
    untold = chosen.any(dim=-1) & ~(model.copied(memory, history) & chosen).any(dim=-1)
    return 2 + F.pad(untold[..., 2:], (0, 1), value=True).max(dim=-1).indices


def player_by_player(model: TableModel) -> Rule:
    """The rule that opens each sentence after the first with the next player, or with "He".

    When all are told the text ends, since more could only be padding.
    """
    stop, tag, he = (model.vocab.words[word] for word in (".", SUPPORTED, "He"))

    def rule(log_probs: Tensor, history: Tensor, memory: Memory, state: Rewindable) -> None:
        log_probs[..., END] = -math.inf
        last, (rows, columns) = history[..., -1], memory.present.shape[1:]
        between = (last == stop) | ((last == tag) & (history == stop).any(dim=-1))
        if not between.any():
            return
        following = next_player(model, memory, history).tolist()
        for b, k in between.nonzero().tolist():
            row = following[b][k]
            if row == rows or history[b, k].count_nonzero() > memory.length[b]:
                action = END
            elif last[b, k] == stop:
                action = tag
            elif log_probs[b, k].argmax() == he and not state.barred[b, k].any():
                action = he
            else:  # Of his cells that are no numbers, it attends most to the name it would use.
                attention = state.log_attention[b, k].view(rows, columns)[row]
                column = int(attention.masked_fill(memory.numeric[b, row], -math.inf).argmax())
                action = model.decoder.words + (row * columns + column) * model.vocab.forms
            log_probs[b, k] = -math.inf
            log_probs[b, k, action] = 0

    return rule


def stop_rambling(model: TableModel) -> Rule:
    """The rule that ends a sentence which has lost its way, so that the guard can take it back."""
    stop = model.vocab.words["."]

    def rule(log_probs: Tensor, history: Tensor, *_: Any) -> None:
        recent = history[..., -LONGEST:]
        rambles = ~((recent == stop) | (recent == START)).any(dim=-1)  # (B, K)
        log_probs.masked_fill_(rambles.unsqueeze(-1), -math.inf)
        log_probs[..., stop].masked_fill_(rambles, 0)

    return rule


# ---- The decoder's own text

log = logging.getLogger(__name__)

SUPPORTED_SHARE = 0.8  # of a summary's length, without what its table cannot support
RESULT = ("TEAM-PTS", "TEAM-WINS", "TEAM-LOSSES")  # the numbers of an opening sentence
# These are at home in supported sentences, but claim what the checker does not read: a player's age
# or position, that something has happened before, or an opinion. They are model-labelled too.
UNCHECKED_WORDS = frozenset(
    """again all-star another best biggest center continued former forward guard latter near nearly
    once only overtime perfect rookie second-year sixth sophomore star usual veteran yet defeat
    backcourt dominant efficient effort efforts good great impressive key performance solid stellar
    strong""".split()
)


def forbid_words(model: TableModel, only: Collection[str] = ()) -> Rule:
    """The rule that keeps the search from generating some words, or any but `only`."""
    vocab = model.vocab
    words = [HIDDEN, FALSE, *(word for word in vocab.words.tokens if only and word not in only)]
    if vocab.config.copy_numbers:  # Extension: a number that is not read from the table is a guess.
        words += [word for word in vocab.words.tokens if number_at([word], 0) is not None]
    banned = torch.tensor([vocab.words[word] for word in words], device=device_of(model))
    return lambda log_probs, *_: log_probs.index_fill_(-1, banned, -math.inf)


def keep_to_table(model: TableModel, tables: Sequence[Table]) -> Rule:
    """Extension: the rule that charges a text, as it ends, for its slot errors.

    Every token costs probability, so the likeliest text leaves out whatever is awkward to say. Here
    each chosen cell that is left out costs --slot-cost, and a foreign value costs several times
    that. The search then goes on until a better text ends, if one is near.
    """
    vocab, price = cast(PlainVocab, model.vocab), model.config.slot_cost

    def cost(index: int, chosen: list[bool], actions: list[int]) -> float:
        table = tables[index]
        tokens = pieces(vocab.spell(table, actions))
        mentions = vocab.slots.find(table, tokens)
        stated = vocab.places(table, vocab.slots.stated(table, tokens, mentions, strict=True))
        strays = sum(not mention.cells for mention in mentions)  # An ordinary word costs a little.
        foreign = len(vocab.slots.foreign(mentions))
        missing = sum(chosen) - sum(chosen[place] for place in stated)
        return price * (missing + 4 * foreign + strays / 2)

    def rule(log_probs: Tensor, history: Tensor, memory: Memory, _: State) -> None:
        # With few choices left, a spare beam takes a forbidden copy, which cannot be spelled.
        copies = (history - model.decoder.words).flatten(1)  # (B, K * T); negative for a word
        forbidden = (copies >= 0) & (memory.copy_word.gather(1, copies.clamp(min=0)) == PAD)
        spellable = ~forbidden.view_as(history).any(dim=-1)  # (B, K)

        # Reading a text is slow, so a beam may end only if END has a chance of e^-3, or 5%.
        ending = spellable & (log_probs[..., END] > -3)  # (B, K)
        batch, beam = ending.nonzero(as_tuple=True)
        indices = memory.index[batch].tolist()
        chosen = memory.chosen[batch].flatten(1).tolist()
        actions = history[batch, beam, 1:].tolist()
        costs = torch.full_like(log_probs[..., END], math.inf)  # (B, K)
        costs[ending] = costs.new_tensor(list(map(cost, indices, chosen, actions)))
        log_probs[..., END] -= costs

    return rule


def search(model: TableModel, batch: Example, tables: Sequence[Table] = ()) -> list[list[int]]:
    """The best actions found for each table of a batch. Plain tables must be given as well."""
    rules = [forbid_words(model)]
    if isinstance(model, TableModel) and isinstance(model.vocab, PlainVocab):
        rules.append(keep_to_table(model, tables))
    return model.generate(batch, rules)


def readable(model: TableModel, tables: list[Any]) -> list[Any]:
    """The tables as the model reads them, checked to have the columns that it was trained on."""
    if model.config.model == "separate":
        raise UserError("this run learned only to rank; to write, train another --model")
    if tables and isinstance(tables[0], Game) != isinstance(model.vocab, GameVocab):
        raise UserError(f"{tables[0].place}: is not the kind of table that this run was trained on")
    if isinstance(model.vocab, PlainVocab):
        given = {column for table in tables for column in table.columns()}
        if tables and (lacking := [c for c in model.vocab.needed_columns if c not in given]):
            raise UserError(
                f"{tables[0].place}: has no {', '.join(lacking[:5])}, which every table had in "
                f"training; the run knows the columns {', '.join(model.vocab.row_columns)}"
            )
        if unknown := sorted(given - set(model.vocab.row_columns)):
            warn_once(f"not in training, and so not read: {', '.join(unknown)}")
        return tables
    games = [with_derived(game, model.config) for game in tables]
    for game in games:
        for entity in game.entities[:3]:  # the players all have the same columns
            lacking = [c for c in model.vocab.columns_of(entity) if c not in entity.cells]
            if game.from_rows:
                entity.cells |= dict.fromkeys(lacking, MISSING) if entity.is_team else {}
            elif lacking:
                raise UserError(
                    f"{game.place}: {entity.name} lacks {', '.join(lacking[:5])}, which this "
                    "model was trained on; add each column, with null where it is unknown"
                )
    return games


def write(model: TableModel | None, tables: list[Any], precision: str = "fp32") -> list[str]:
    """A text for each table. A game's is tokenised as in training. No model is TEMP."""
    if model is None:
        return [template(t) if isinstance(t, Game) else f"{t.title()}." for t in tables]

    def write_batch(model: TableModel, tables: list[Table]) -> list[str]:
        batch = collate([model.vocab.encode(table) for table in tables], device_of(model))
        return list(map(model.vocab.spell, tables, search(model, batch, tables)))

    sizes = [len(table.entities) for table in tables]
    at_once = 128 if set(sizes) == {1} else 32
    return write_all(model, readable(model, tables), sizes, write_batch, precision, at_once)


# ---- Only what the table supports


def without_foreign(slots: Slots, table: Table, text: str) -> str:
    """A plain table's text, less each sentence with a value that is not in the table."""
    tokens = pieces(text)
    mentions = slots.find(table, tokens)
    inside = {i for mention in mentions for i in range(mention.start, mention.end - 1)}
    ends = [i + 1 for i, token in enumerate(tokens) if token in STOPS and i not in inside]
    foreign = {mention.start for mention in slots.foreign(mentions)}
    spans = (range(*span) for span in pairwise([0, *ends, len(tokens)]))
    kept = {i for span in spans if foreign.isdisjoint(span) for i in span}
    if foreign and not any(mention.cells and mention.start in kept for mention in mentions):
        return ""
    return "".join(tokens[i] for i in sorted(kept)).strip()


def write_plain(model: TableModel, tables: list[Table], precision: str) -> list[str]:
    """The texts of plain tables, or the cells themselves where a text cannot be trusted."""
    vocab, texts = cast(PlainVocab, model.vocab), []
    for table, raw in zip(tables, write(model, tables, precision), strict=True):
        text, doubt = without_foreign(vocab.slots, table, raw), vocab.doubt(table)
        if doubt or not text:
            log.warning("%s: only listed, as %s", table.place, doubt or "no sentence kept to it")
        texts.append(f"{table.title()}." if doubt or not text else text)
    return texts


class Draft(NamedTuple):
    """One game, before its summary is written."""

    shown: Game  # the rows that the decoder is shown, in the order that they are to be told
    needed: list[Cell]  # the numbers that are stated plainly if the model does not tell them
    memory: Memory
    state: State


def share_out(model: TableModel, game: Game, chosen: Tensor) -> list[Cell]:
    """Decide which numbers the decoder is asked for, by changing `chosen`, (R, C), in place.

    It gets the players' numbers, with the newsworthy ones added. It does not get the teams'
    statistics: few training sentences about those are supported, so it garbles most that it tries.
    Returns the cells that the summary needs in any case.
    """
    needed = newsworthy(game)
    if not model.config.selection:
        return needed
    picked = chosen.tolist()
    for row, entity in enumerate(game.entities):
        for place, column in enumerate(model.vocab.columns_of(entity)):
            if row > 1 and (row, column) in needed:
                chosen[row, place] = True
            elif picked[row][place] and column not in RESULT:
                chosen[row, place] = row > 1
                needed.append((row, column))
    return needed


@torch.no_grad()
def begin(model: TableModel, games: list[Game]) -> list[Draft]:
    """Encode some games. Each decoder is shown just the players who have something to report."""
    batch = collate([model.vocab.encode(game) for game in games], device_of(model))
    memories, states = model.start(batch, model.encoder(batch))
    drafts = []
    for i, game in enumerate(games):
        memory, state = select(memories, i), select(states, i)
        needed = share_out(model, game, memory.chosen)
        wanted = list(compress(game.players, memory.chosen[2:].any(dim=-1).tolist()))
        wanted.sort(key=lambda p: (p.home != winner_first(game)[0].home, -(p.number("PTS") or 0)))
        rows = [0, 1, *map(game.entities.index, wanted or game.players)]
        if model.config.min_length is None:
            memory.length = (SUPPORTED_SHARE * memory.length).long()
        shown = replace(game, entities=[game.entities[row] for row in rows])
        memory = memory.with_rows(batch.table.new_tensor(rows))
        drafts.append(Draft(shown, needed, memory, state))
    return drafts


def ask_for_support(model: TableModel, games: list[Game], precision: str, beam: int) -> list[str]:
    """Have a model that was trained with tags write supported sentences alone."""
    games, vocab = readable(model, games), cast(GameVocab, model.vocab)
    only = {word for word in vocab.supported_words if not {word, word.lower()} & UNCHECKED_WORDS}
    # Besides the words that it may generate, the model must be able to read those that it copies.
    needed = only.union(TAGS, [HIDDEN], vocab.values.tokens, SPELLED.values())
    model = model.with_words([word for word in vocab.words.tokens if word in needed])
    # With no room spent on schedules there is room for more facts. And with fewer words to choose
    # from, a high price on repeating them would force odd ones.
    threshold, phrase_cost = 0.85 * model.config.threshold, model.config.phrase_cost / 2
    model.config = replace(
        model.config, threshold=threshold, phrase_cost=phrase_cost, length_scale=1.0
    )
    rules, known = [*model.rules(), forbid_words(model, only)], set(vocab.supported_phrases)

    def write_batch(model: TableModel, games: list[Game]) -> list[str]:
        pieces = (begin(model, games[start : start + 8]) for start in range(0, len(games), 8))
        drafts = list(chain.from_iterable(pieces))
        guard = Guard(model, games, [draft.shown for draft in drafts], known)
        memory = collate([draft.memory for draft in drafts], device_of(model))
        state = guard.start(collate([draft.state for draft in drafts], device_of(model)))
        limits = {"beams": beam, "max_length": model.config.max_length}
        with fast_loop(large=128):
            found = beam_search(guard.step, memory, state, rules=rules + guard.rules(), **limits)
        texts = []
        for game, draft, actions in zip(games, drafts, found, strict=True):
            text = model.vocab.spell(draft.shown, [a for a in actions if a not in (PAD, START)])
            texts.append(supported_part(game, text, known, draft.needed))
        return texts

    sizes = [len(game.entities) for game in games]
    return write_all(model, games, sizes, write_batch, precision, batch_size=128)


def names_a_player(game: Game, text: str) -> bool:
    return any(mention.rows[0] > 1 for mention in find_mentions(game, text.split()))


def write_supported(
    model: TableModel | None, games: list[Any], precision: str = "fp32", beam: int = 1
) -> list[str]:
    """The same as `write`, but saying only what each table supports.  beam: that for games."""
    if games and not isinstance(games[0], Game):
        return write_plain(model, games, precision) if model else write(model, games)
    texts = [""] * len(games)
    if model is not None and getattr(model.vocab, "supported_words", None):
        texts = ask_for_support(model, games, precision, beam)
    # Without tags, or with too few supported sentences to learn from, the raw text is cut down.
    empty = [i for i, game in enumerate(games) if not names_a_player(game, texts[i])]
    for i, raw in zip(empty, write(model, [games[i] for i in empty], precision), strict=True):
        texts[i] = supported_part(games[i], raw, needed=newsworthy(games[i]))
        if not names_a_player(games[i], texts[i]):
            log.warning("%s: nothing said of a player was confirmed; try --raw", games[i].place)
    return texts
