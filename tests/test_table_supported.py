"""What a box score supports. The game is `raw_game`: the Red Kites won 80-70, on a Monday."""

import random
import re
from dataclasses import replace

import pytest
import torch
from conftest import CONFIGS, build, small_splits, toy_games

from d2t.batching import collate
from d2t.check_phrases import SPELLED, read_sentences
from d2t.table_alignment import FALSE, SUPPORTED, UNSUPPORTED, Token, align, comparisons
from d2t.table_data import known_phrases, plain_words, with_tags
from d2t.table_games import parse_game
from d2t.table_writing import Guard, begin, judged, newsworthy, readable, supported_part
from d2t.vocab import END, PAD, START

OPENING = "The Red Kites defeated the Owls 80 - 70 on Monday ."
COLUMNS = {"point": "PTS", "rebound": "REB", "assist": "AST"}
TEAM = "For the (Red Kites|Owls) , "


def kept(raw, text):
    return supported_part(parse_game(raw), text)


@pytest.mark.parametrize(
    "sentence",
    [
        "Eve Dunn scored 52 points ( 20 - 31 FG ) and 12 rebounds .",
        "The Red Kites were led by Eve Dunn , who had a game - high 52 points .",
        "C.J. Brook led the way for the Owls with a team - high 40 points .",
        "Eve Dunn had a double - double with 52 points and 12 rebounds .",
        "Flo Archer scored 28 points off the bench , while Eve Dunn had two assists .",
        "The Red Kites out - scored the Owls 43 - 33 in the first half .",
        "The Owls shot 58 percent from the field .",
    ],
)
def test_a_supported_sentence_stays(raw_game, sentence):
    text = f"{OPENING} {sentence}"
    assert re.sub(TEAM, "", kept(raw_game, text)) == text


@pytest.mark.parametrize(
    "sentence",
    [
        "Eve Dunn scored 51 points .",
        "The Owls will host the Bulls on Friday .",
        "Eve Dunn is averaging 52 points .",
        "Eve Dunn scored a season - high 52 points .",
        "Eve Dunn ( knee ) scored 52 points .",
        "Eve Dunn scored 52 points in the first half .",
        "Eve Dunn scored 52 points for the Owls .",
        "Eve Dunn scored 52 points off the bench .",
        "Eve Dunn scored 52 points and rebounds .",
        "Eve Dunn had 52 points and 52 points .",
        "Eve Dunn had 52 points and",
        "Ann Dunn scored 52 points .",
        "C.J. Brook scored a game - high 40 points .",
        "Ann Archer led the Owls with 30 points .",
        "C.J. Brook led the Owls in assists with 40 points .",
        "C.J. Brook had a double - double with 40 points .",
        "Eve Dunn had a triple - double with 52 points .",
        "Flo Archer and Eve Dunn had 52 points .",
        "The Owls out - scored the Red Kites 43 - 33 in the first half .",
        "The Owls shot 58 percent from the field in Northam .",
        "The Red Kites beat the Owls .",
        "The Owls shot 58 percent from the field and beat the Red Kites .",
        "They shot 58 percent from the field .",
        "The Owls had a 21 - 17 first quarter .",
        "The Owls had a 21 - 16 first quarter .",
        "Eve Dunn led the way , scoring 52 points and grabbed 12 rebounds .",
        "Eve Dunn led the team with 52 points and grabbing 12 rebounds .",
        "Eve Dunn led the way , as he led the team with 52 points .",
        "Eve Dunn had 52 points and zero steals .",
        "Flo Archer led the way for the Red Kites with 28 points off the bench .",
        "The bench was led by Eve Dunn , who had 52 points .",
        "C.J. Brook led the Owls with one assist .",
        "Eve Dunn scored 52 points from beyond the arc .",
        "Eve Dunn scored 52 points , including a three - pointer .",
        "Eve Dunn had a 52 - point and 12 rebounds .",
        "Eve Dunn had a 52 points .",
        "The Owls , as the Owls , shot 58 percent from the field .",
        "Eve Dunn had over 52 points .",
        "Eve Dunn had 52 points , 20 - 31 FG ) and 12 rebounds .",
        "Eve Dunn had had 52 points .",
        "The Owls shot a team - high 58 percent from the field .",
        "The Owls shot 58 percent from the field and were led by Eve Dunn .",
        "Eve Dunn and Flo Archer scored 52 and 28 points off the bench .",
        "The Owls shot 58 percent from the field and three - point range .",
        "The Owls shot a 58 percent from the field .",
        "C.J. Brook had 40 points and one assists .",
        "The Owls shot 58 percent from the field , while the Red Kites finished in scoring .",
        "The Owls shot 58 percent from the field , and the Red Kites also scored .",
        "Eve Dunn ( 52 points ) also made up for the Red Kites .",
        "Flo Archer came off the bench and scored 28 points off the bench .",
    ],
)
def test_any_other_goes(raw_game, sentence):
    lines = judged(parse_game(raw_game), f"{OPENING} {sentence}".split())
    assert [line.tag == SUPPORTED for line in lines] == [True, False]


@pytest.mark.parametrize(
    ("written", "retold"),
    [
        ("The Owls will host the Bulls on Friday .", ""),
        ("Eve Dunn scored 51 points .", ""),
        ("Eve Dunn is averaging 52 points .", ""),
        ("Dunn scored 52 points .", "Eve Dunn scored 52 points ."),
        ("Archer scored 28 points .", ""),  # there are two
        (
            "C.J. Brook had a game - high 40 points , 7 rebounds , 1 assists and 9 steals .",
            "C.J. Brook had 40 points , seven rebounds and one assist .",
        ),
        (
            "Eve Dunn led the bench with 52 points ( 20 - 31 FG ) , and Flo Archer had 9 assists .",
            "Eve Dunn had 52 points on 20 - of - 31 shooting . Flo Archer added nine assists .",
        ),
        (
            "Eve Dunn had a huge 52 points and 12 rebounds . Eve Dunn scored 52 points .",
            "Eve Dunn had 12 rebounds . Eve Dunn scored 52 points .",
        ),
    ],
)
def test_what_was_true_in_it_is_told_plainly(raw_game, written, retold):
    text = kept(raw_game, f"{OPENING} {written}")
    assert re.sub(TEAM, "", text) == f"{OPENING} {retold}".strip()


def test_whatever_is_written_the_result_is_true():
    """Toy summaries are spoiled, retold, and then read here with no help from the checker."""
    rng, raws, numbers = random.Random(0), toy_games(40), 0
    name = None
    digits = {word: digit for digit, word in SPELLED.items()}
    for raw in raws:
        other, box = rng.choice(raws)["summary"], raw["box_score"]
        tokens = [rng.choice(other) if rng.random() < 0.05 else token for token in raw["summary"]]
        text = " ".join(digits.get(t, t) for t in kept(raw, " ".join(tokens)).split())
        lines = sorted((raw["home_line"], raw["vis_line"]), key=lambda line: -int(line["TEAM-PTS"]))
        result = r"{0[TEAM-NAME]} [^.]+ {1[TEAM-NAME]} [^.]*{0[TEAM-PTS]} - {1[TEAM-PTS]} "
        assert re.search(result.format(*lines), text)
        rows = {name: row for row, name in box["PLAYER_NAME"].items()}
        for sentence in text.split(" . "):
            # Each stretch from one name to the next is about that player, and "He" about the last.
            before, *rest = re.split(f"({'|'.join(rows)})", sentence)
            stretches = list(zip(rest[::2], rest[1::2], strict=True))
            if stretches:
                stretches[0] = rest[0], before + rest[1]
            elif sentence.startswith("He "):
                stretches = [(name, sentence)]
            for name, words in stretches:
                row = rows[name]
                for number, noun in re.findall(r"(\d+) (point|rebound|assist)", words):
                    assert number == box[COLUMNS[noun]][row]
                    numbers += 1
                side = [r for r, city in box["TEAM_CITY"].items() if city == box["TEAM_CITY"][row]]
                if re.search(r"\bled\b|top scorer", words):
                    assert int(box["PTS"][row]) == max(int(box["PTS"][r]) for r in side)
                for line in lines:
                    if re.search(
                        f"([Ff]or|led) the {line['TEAM-NAME']}|{line['TEAM-NAME']} were led", words
                    ):
                        assert line["TEAM-CITY"] == box["TEAM_CITY"][row]
    assert numbers > 200


def test_each_sides_top_scorer_and_the_turning_quarter_are_added_where_they_belong(raw_game):
    game = parse_game(raw_game)
    text = f"{OPENING} Flo Archer had 28 points . Ann Archer had 30 points ."
    assert supported_part(game, text, needed=newsworthy(game)) == (
        f"{OPENING} For the Red Kites , Eve Dunn had 52 points and 12 rebounds on 20 - of - 31 "
        "shooting . Flo Archer added 28 points . For the Owls , C.J. Brook had 40 points and "
        "seven rebounds on 15 - of - 25 shooting . Ann Archer finished with 30 points ."
    )


def test_a_reserve_who_was_left_out_follows_the_higher_scorers(raw_game):
    game = parse_game(raw_game)
    start = f"{OPENING} For the Red Kites , Eve Dunn scored 52 points ."
    end = "For the Owls , C.J. Brook scored 40 points ."
    text = supported_part(game, re.sub(TEAM, "", f"{start} {end}"), needed=newsworthy(game))
    assert text == f"{start} Flo Archer had 28 points off the bench . {end}"


@pytest.mark.parametrize(("lost", "told"), [("14", False), ("13", True)])
def test_a_quarter_is_told_if_the_winner_took_it_by_eight(raw_game, lost, told):
    raw_game["vis_line"]["TEAM-PTS_QTR1"] = lost
    game = parse_game(raw_game)
    text = supported_part(game, OPENING, needed=[*newsworthy(game), (1, "TEAM-FG_PCT")])
    quarter = "The Red Kites outscored the Owls 21 - 13 in the first quarter . " * told
    assert text.startswith(f"{OPENING} {quarter}The Owls shot 58 percent from the field . For the")


def test_also_is_kept_only_where_it_refers_to_something(raw_game):
    first = "C.J. Brook also scored 40 points . He also had seven rebounds ."
    text = f"{OPENING} {first} Ann Archer also scored 30 points , while also adding 5 assists ."
    assert kept(raw_game, text) == (
        f"{OPENING} For the Owls , C.J. Brook scored 40 points . He also had seven rebounds . "
        "Ann Archer scored 30 points , while also adding 5 assists ."
    )


def test_of_two_tied_players_only_the_first_is_said_to_have_led(raw_game):
    raw_game["box_score"]["PTS"]["1"] = "30"  # Brook's, now the same as Archer's
    text = " ".join(
        f"{name} led the Owls with 30 points ." for name in ("C.J. Brook", "Ann Archer")
    )
    lines = judged(parse_game(raw_game), text.split())
    assert [line.tag for line in lines] == [SUPPORTED, UNSUPPORTED]


def test_a_triple_double_is_not_called_a_double_double(raw_game):
    row = next(row for row, name in raw_game["box_score"]["PLAYER_NAME"].items() if "Dunn" in name)
    raw_game["box_score"]["AST"][row] = "10"
    text = "Eve Dunn had a double - double with 52 points ."
    assert judged(parse_game(raw_game), text.split())[0].tag == UNSUPPORTED


def test_nobody_is_called_top_scorer_while_a_team_mates_points_are_unknown(raw_game):
    raw_game["box_score"]["PTS"]["1"] = None  # Brook's
    text = f"{OPENING} Ann Archer was the top scorer for the Owls with 30 points ."
    assert kept(raw_game, text) == (f"{OPENING} For the Owls , Ann Archer had 30 points .")


def test_a_player_who_follows_the_other_side_is_given_his_team(raw_game):
    start = f"{OPENING} The Owls were led by C.J. Brook with 40 points . Ann Archer had 30 points ."
    text = f"{start} Eve Dunn added 52 points . Flo Archer added 28 points ."
    assert kept(raw_game, text) == (
        f"{start} For the Red Kites , Eve Dunn had 52 points . Flo Archer added 28 points ."
    )


def test_a_sentence_ends_where_it_turns_to_the_other_side(raw_game):
    start = f"{OPENING} For the Owls , Ann Archer had 30 points"
    text = f"{start} , while Eve Dunn added 52 points , and Flo Archer had 28 points ."
    assert kept(raw_game, text) == (
        f"{start} . For the Red Kites , Eve Dunn had 52 points , and Flo Archer had 28 points ."
    )


def test_he_goes_with_the_sentence_that_named_him(raw_game):
    start = f"{OPENING} For the Owls , C.J. Brook had 40 points ."
    text = f"{start} Eve Dunn had 50 points . He added 12 rebounds ."
    assert kept(raw_game, text) == start


def test_he_cannot_change_sides(raw_game):
    start = f"{OPENING} For the Red Kites , Eve Dunn had 52 points ."
    text = f"{start} He added 12 rebounds for the Owls ."
    assert kept(raw_game, text) == f"{start} Eve Dunn added 12 rebounds ."


@pytest.mark.parametrize(
    "result",
    ["Owls defeated the Red Kites", "Owls also beat the Red Kites", "Red Kites beat the Red Kites"],
)
def test_a_summary_always_says_who_won(raw_game, result):
    text = f"The {result} 80 - 70 . Eve Dunn had 52 points ."
    assert kept(raw_game, text) == (
        "The South Bay Red Kites ( 10 - 4 ) defeated the Northam Owls ( 6 - 8 ) 80 - 70 "
        "on Monday . For the Red Kites , Eve Dunn had 52 points ."
    )


def test_comparisons_are_what_a_reader_sees(raw_game):
    rows = comparisons(parse_game(raw_game)).tolist()
    # The Red Kites were at home, won by 7 to 19, and led by 10 or more at half time.
    assert rows[0] == [0] * 9 + [2, 6, 5]
    assert rows[1] == [0] * 9 + [1, 2, 1]
    by_name = dict(zip((e.name for e in parse_game(raw_game).entities), rows, strict=True))
    # A starter with a double-double, first of two in double figures, and the only such starter.
    # She had the game's most points and rebounds, and not even her side's most assists.
    assert by_name["Eve Dunn"] == [1, 4, 1, 3, 1, 2, 3, 3, 1, 0, 0, 0]
    assert by_name["Flo Archer"] == [2, 2, 2, 3, 1, 2, 1, 1, 3, 0, 0, 0]
    assert by_name["C.J. Brook"] == [1, 2, 1, 3, 1, 3, 2, 2, 1, 0, 0, 0]
    assert by_name["Dee Cole"] == [0] * 12  # she did not play


def test_each_training_sentence_opens_with_its_tag(raw_game):
    sentences = {
        OPENING: SUPPORTED,
        "Eve Dunn had 52 points for the Red Kites .": SUPPORTED,
        "Flo Archer had a game - high 28 points .": FALSE,
        "C.J. Brook had 40 points .": UNSUPPORTED,  # a reader would put him on the Red Kites
        "Ann Archer had 30 points .": SUPPORTED,
        "Ann Archer , as all who came out to see her had hoped , had 5 assists .": UNSUPPORTED,
        "Ann Archer was the only other starter to score .": FALSE,
        "The Owls play again on Friday .": UNSUPPORTED,
    }
    game = parse_game(raw_game | {"summary": " ".join(sentences).split()})
    text = with_tags(game, align(game, read_sentences(game, game.summary), None, spelled=True))
    expected = " ".join(f"{tag} {sentence}" for sentence, tag in sentences.items())
    assert " ".join(token.text for token in text) == expected


def test_plain_words_are_those_at_home_in_supported_sentences():
    text = f"{SUPPORTED} scored scored season {UNSUPPORTED} {'season ' * 9} scored injury"
    tokens = [Token(word, []) for word in text.split()]
    assert plain_words([tokens]) == [SUPPORTED, "scored"]


def test_a_sentence_must_keep_to_phrases_that_supported_sentences_had(raw_game):
    game = parse_game(raw_game)
    taught = (
        f"{SUPPORTED} Ann Archer poured in 30 points and five rebounds . "
        f"{UNSUPPORTED} Ann Archer was a 30 point night ."
    )
    known = known_phrases([game], [[Token(word, []) for word in taught.split()]])
    assert len(known) == 6  # ten places, with the start and with the name as one

    def verdict(sentence):
        (line,) = judged(game, sentence.split(), known)
        return line.tag, [sentence.split()[span] for span in line.doubtful]

    assert verdict("Eve Dunn poured in 52 points and 12 rebounds .") == (SUPPORTED, [])
    assert verdict("Eve Dunn had 52 points and 12 rebounds .") == (SUPPORTED, [])  # as retold
    assert verdict("Eve Dunn poured in 52 points with 12 rebounds .") == (UNSUPPORTED, [["with"]])
    assert verdict("Eve Dunn was a 52 point night .")[0] == UNSUPPORTED


def test_a_false_sentence_is_read_but_not_taught():
    model, examples = build(replace(CONFIGS["small"], countdown=False))
    words, batch = model.vocab.words, collate(examples["train"][:1])

    def loss(*tokens):
        actions = torch.tensor([[words[token] for token in tokens] + [END]]).unsqueeze(-1)
        example = replace(batch, actions=actions)
        return model.text_terms(example, model.encoder(example))["text"]

    true = SUPPORTED, "points", "."
    # Only END is charged for, so twenty more words change the loss by less than one word costs.
    one_word = loss(*true, SUPPORTED, "the", ".") - loss(*true, SUPPORTED, ".")
    assert abs(loss(*true, FALSE, *["the"] * 20, ".") - loss(*true)) < one_word
    assert loss(*true, UNSUPPORTED, *["the"] * 20, ".") - loss(*true) > 10 * one_word
    assert loss(FALSE, "the", ".", *true) != loss(FALSE, "points", ".", *true)


def test_a_model_with_fewer_words_scores_them_as_before():
    model, _ = build(CONFIGS["small"])
    words = [word for word in model.vocab.words.tokens if word != "points"]
    fewer = model.with_words(words)
    state = torch.randn(10)
    before, after = model.decoder.generator(state), fewer.decoder.generator(state)
    assert len(after) == len(before) - 1
    for word in words:
        assert after[fewer.vocab.words[word]].item() == pytest.approx(
            before[model.vocab.words[word]].item(), abs=1e-6
        )


def guarded():
    model, _ = build(replace(CONFIGS["small"], threshold=0.0))
    (game,) = readable(model.eval(), small_splits()["valid"][:1])
    (draft,) = begin(model, [game])
    guard = Guard(model, [game], [draft.shown], known=())

    def actions_of(text):
        told = replace(draft.shown, summary=text.split())
        tokens = align(told, read_sentences(told, told.summary), None, spelled=False)
        return [model.vocab.actions(draft.shown, token)[0] for token in tokens]

    @torch.no_grad()
    def read(text):
        """Feed the guard a text, and return its last scores and what it has kept of the text."""
        memory, state = collate([draft.memory]), guard.start(collate([draft.state]))
        history = torch.zeros(1, 1, 0, dtype=torch.long)
        for action in [START, *actions_of(text)]:
            history = torch.cat([history, torch.tensor([[[action]]])], dim=-1)
            log_probs, state = guard.step(memory, state, history)
        return log_probs, history, memory, state

    return guard, actions_of, read


def test_a_failed_sentence_is_taken_back_as_if_it_had_never_been_written():
    guard, actions_of, read = guarded()
    (shown,), led = guard.shown, guard.model.vocab.words["led"]
    player = shown.players[1]  # the winners' second scorer, who therefore did not lead
    (team,) = (team.cells["TEAM-NAME"] for team in shown.teams if team.home == player.home)
    first = f"{player.name} had {player.cells['PTS']} points ."
    second = f"{player.name} led the {team} in scoring ."

    log_probs, history, *_ = read(f"{first} {second}")
    assert history.flatten().tolist() == [PAD] * len(actions_of(second)) + [
        START,
        *actions_of(first),
    ]
    expected = read(first)[0]
    assert expected[..., led].isfinite()
    expected[..., led] = -torch.inf
    torch.testing.assert_close(log_probs, expected)


def test_the_winners_are_told_first_and_each_side_in_order_of_points():
    guard, _, read = guarded()
    (shown,), vocab = guard.shown, guard.model.vocab
    order = [(p.home != shown.home_won, -p.number("PTS")) for p in shown.players]
    assert order == sorted(order) and len({side for side, _ in order}) == 2
    star, second = shown.players[:2]
    log_probs, history, memory, state = read(
        f"{star.name} had {star.cells['PTS']} points . {SUPPORTED}"
    )
    log_probs[..., vocab.words["The"]] = 50  # however much it would like to say something else
    for rule in guard.rules():
        rule(log_probs, history, memory, state)
    (action,) = log_probs.isfinite().nonzero()[:, -1].tolist()
    assert guard.model.decoder.cell_of(torch.tensor(action)) // vocab.width == 3
    assert vocab.token(shown, action) in second.cells.values()
