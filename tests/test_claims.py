"""The measures of `benchmarks.claims`, on cases whose answers are known."""

from dataclasses import replace
from xml.etree.ElementTree import fromstring

import torch

from benchmarks import claims
from benchmarks.claims_data import purified, toy_splits
from d2t.batching import collate
from d2t.table_data import prepare
from d2t.table_games import parse_game
from d2t.table_model import build_model


def sums(counts):
    return {name: [sum(part) for part in zip(*rows, strict=True)] for name, rows in counts.items()}


def test_the_toys_summaries_are_true_and_each_false_claim_counts_once(raw_game):
    games = toy_splits(1, 30)["valid"]
    found = sums(claims.text_counts([game.references[0] for game in games], games))
    assert all(right == count >= 30 for right, count in found.values())

    raw_game["summary"] = "Eve Dunn had 52 points and 12 rebounds ."
    text = (
        "The Owls defeated the Red Kites . Ann Archer led the Owls with 30 points . "
        "Eve Dunn had 52 points , 12 rebounds and 2 assists for the Owls ."
    )
    found = sums(claims.text_counts([text], [parse_game(raw_game)]))
    assert found == {"led": [0, 1], "winner": [0, 1], "team": [1, 2], "statistics_f1": [2, 3]}


def test_the_probe_finds_a_planted_size_and_nothing_in_noise():
    _, examples = prepare(toy_splits(64, 64), claims.TOY)
    train, valid = (collate(examples[split]) for split in ("train", "valid"))

    def accuracy(signal):
        records = [torch.randn(*batch.number.shape, 8) for batch in (train, valid)]
        for own, batch in zip(records, (train, valid), strict=True):
            own[..., 3] -= signal * batch.number
        probe = claims.fit_probe(records[0], claims.larger(train))
        return (claims.margins(records[1], probe) > 0)[claims.larger(valid)].float().mean()

    assert accuracy(10) > 0.98 and 0.45 < accuracy(0) < 0.55


def test_the_next_statistic_is_right_only_where_attention_is_on_the_references_cell():
    vocab, examples = prepare(toy_splits(4, 20), claims.TOY)
    model, batch = build_model(vocab), collate(examples["valid"])
    cells = model.decoder.cell_of(batch.actions[..., :1]).clamp(min=0)
    attention = torch.zeros(*cells.shape[:2], batch.column[0].numel()).scatter(-1, cells, 1)
    right, asked = claims.next_statistic(model, batch, attention)
    assert torch.equal(right, asked) and 20 <= asked.sum() <= 40  # Ambiguous numbers are left out.
    assert not claims.next_statistic(model, batch, -attention)[0].any()


def test_purifying_keeps_the_sentences_with_a_true_number(raw_game):
    text = "What a night . Ann Archer had five assists . Eve Dunn scored 9 points ."
    game = replace(parse_game(raw_game), summary=text.split())
    assert purified(game).references == ["Ann Archer had 5 assists ."]


def test_only_an_effect_that_excludes_zero_has_a_full_dot():
    rows = [
        {"part": "NR", "measure": "a < b", "difference": 2, "interval": [low, 4]} for low in (1, -1)
    ]
    dots = fromstring(claims.figure({"toy": rows})).findall("{*}circle")
    assert [dot.get("fill") for dot in dots] == [claims.BLUE, "white"]
