"""RG, CS and CO, and the extractor that reads the facts."""

import math

import pytest
import torch
from conftest import real, toy_games
from torch import nn

from benchmarks.extractor_evidence import read_tuples
from d2t.table_facts import (
    BiLSTM,
    Ensemble,
    Fact,
    Marked,
    candidates,
    fact_scores,
    load_extractor,
    possible_types,
)
from d2t.table_games import parse_game, read_games
from d2t.table_splits import open_splits


def test_fact_scores_by_hand(raw_game):
    win, points, rebounds = (
        Fact("Red Kites", 80, "TEAM-PTS"), Fact("Eve Dunn", 52, "PLAYER-PTS"),
        Fact("Eve Dunn", 12, "PLAYER-REB"),
    )  # fmt: skip
    false, unsaid = Fact("Eve Dunn", 9, "PLAYER-AST"), Fact("Dunn", 2, "PLAYER-AST")
    stated = [points, win._replace(entity="South Bay"), points._replace(entity="Dunn"), false]
    scores = fact_scores([stated], [[win, points, rebounds, unsaid]], [parse_game(raw_game)])
    # Three distinct facts, two of them true and in the reference's four. To reach its order
    # takes a swap, a replacement and an insertion.
    assert scores == pytest.approx(
        {"rg_count": 2, "rg_precision": 200 / 3, "cs_precision": 200 / 3, "cs_recall": 50}
        | {"cs_f1": 400 / 7, "co": 25}
    )


def test_precision_without_facts_is_undefined(raw_game, caplog):
    scores = fact_scores([[]], [[Fact("Owls", 70, "TEAM-PTS")]], [parse_game(raw_game)])
    assert (scores["rg_precision"], scores["cs_precision"], scores["cs_recall"]) == (None, None, 0)
    assert "state no facts" in caplog.text


@pytest.mark.parametrize(
    ("split", "expected"), [("valid", [99.10, 70.93, 42.40]), ("test", [99.16, 70.01, 42.32])]
)
def test_the_published_tuples_get_the_published_scores(split, expected):
    stated, gold = (
        read_tuples(real(f"tuples/gold_{split}.{name}.txt"))
        for name in ("wiseman2017", "puduppully2019")
    )
    scores = fact_scores(stated, gold, read_games(real(f"rotowire/{split}.json")))
    assert [round(scores[k], 2) for k in ("cs_precision", "cs_recall", "co")] == expected


def test_candidates_and_their_distant_labels(raw_game):
    text = "Ann Archer , not Zed Young , had five three - point shots . He had 30 ."
    found = list(candidates(parse_game(raw_game), text.split(), {"Zed Young": "PLAYER"}))
    assert " ".join(found[0].words) == "PLAYER , not PLAYER , had 5 three - point shots ."
    assert [(c.name, c.marks, possible_types(c)) for c in found] == [
        ("Ann Archer", (0, 6), ["PLAYER-REB", "PLAYER-AST"]),
        ("Zed Young", (3, 6), ["NONE"]),
    ]


def test_the_loss_adds_up_the_possible_labels():
    model = Ensemble(words=9, labels=5)
    for parameter in model.parameters():
        nn.init.zeros_(parameter)
    labels = torch.tensor([[1, 0, 0, 0, 0], [0, 1, 1, 0, 0]]).bool()
    pairs = Marked(torch.tensor([[4, 5], [6, 7]]), torch.tensor([[0, 1], [1, 0]]), labels)
    assert model(pairs)["loss"].item() == pytest.approx((math.log(5) + math.log(5 / 2)) / 2)


def test_the_bilstm_matches_pytorchs():
    ours, x = BiLSTM(3), torch.randn(1, 7, 3)
    theirs = nn.LSTM(3, BiLSTM.width // 2, batch_first=True, bidirectional=True)
    nn.utils.vector_to_parameters(
        nn.utils.parameters_to_vector(ours.parameters()), theirs.parameters()
    )
    padded = ours(x, torch.arange(7)[None] < 5)
    torch.testing.assert_close(padded[:, :5], theirs(x[:, :5])[0])


def test_padding_does_not_change_a_classification():
    words, marks = torch.tensor([[4, 5, 6, 0, 0, 0]]), torch.tensor([[0, 2]])
    for member in Ensemble(words=9, labels=5).eval().members:
        padded, bare = (member(Marked(w, marks, torch.zeros(1, 5))) for w in (words, words[:, :3]))
        torch.testing.assert_close(padded, bare)


def test_the_extractor_reads_the_text_and_not_the_table():
    extractor = load_extractor(open_splits("toy"), torch.device("cpu"))
    game = parse_game(toy_games(1, seed=99)[0])
    player = game.players[0]
    lie = int(player.cells["PTS"]) + 1
    text = f"{player.name} chipped in {lie} points and seven assists .".split()
    expected = [[Fact(player.name, lie, "PLAYER-PTS"), Fact(player.name, 7, "PLAYER-AST")], []]
    with torch.device("meta"):  # and no tensor strays to the default device
        assert extractor.extract([game, game], [text, []]) == expected
        spans = [(stated.start, stated.end) for stated in extractor.locate([game], [text])[0]]
        assert spans == [(4, 5), (7, 8)]
