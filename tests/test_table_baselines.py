"""Li et al.'s baselines and ablations (section 4.3, Tables 2 to 4 and 7), and our selector."""

import math
import re
from argparse import Namespace
from dataclasses import replace
from datetime import date

import loops
import pytest
import torch
from conftest import CONFIGS, assert_same, build, real, small_splits
from torch import nn

from d2t.batching import collate
from d2t.check_phrases import number_at
from d2t.config import TABLE_SMALL as SMALL
from d2t.config import with_flags
from d2t.files import UserError
from d2t.li_ranking import importance_sets, number_sets
from d2t.table_alignment import plain_numbers
from d2t.table_baselines import ContentGate
from d2t.table_extensions import choose, fitting_length, given_ranks
from d2t.table_games import parse_game, read_games
from d2t.table_task import ranking_scores
from d2t.table_writing import search, template, write
from d2t.vocab import END, PAD


def variant(name, preset="paper", **settings):
    return build(replace(CONFIGS[preset].for_model(name), model=name, **settings))


def test_a_model_brings_its_own_defaults_and_flags_override_them():
    assert with_flags(SMALL, Namespace(model="cc")).nr_weight == 0
    assert with_flags(SMALL, Namespace(model="cc", nr_weight=2.0)).nr_weight == 2


def test_the_template_by_hand(raw_game):
    assert template(parse_game(raw_game)).startswith(
        "The South Bay Red Kites ( 10 - 4 ) defeated the Northam Owls ( 6 - 8 ) 80 - 70 . "
        "Eve Dunn scored 52 points to go with 12 rebounds . C.J. Brook scored 40 points"
    )


def test_the_template_is_the_published_one():
    published = real("outputs/rotowire_test.template.txt").read_text("utf-8").splitlines()
    pairs = zip(read_games(real("rotowire/test.json")), published, strict=True)
    texts = [(template(game).replace("Mavericks ,", "Mavericks,"), line) for game, line in pairs]
    # Players level on points may come in another order.
    assert all(re.findall(r"\d+ points", a) == re.findall(r"\d+ points", b) for a, b in texts)
    assert sum(a == b for a, b in texts) > 600


def test_the_content_gate():
    gate, items = ContentGate(6), torch.randn(1, 5, 6)
    slow = []
    for i, r in enumerate(items[0, :4]):
        others = [items[0, j] for j in range(4) if j != i]
        alpha = loops.softmax([gate.query(r) @ other / math.sqrt(6) for other in others])
        slow.append(r * torch.sigmoid(gate.gate(torch.cat([loops.average(alpha, others), r]))))
    fast = gate(items, torch.tensor([[True] * 4 + [False]]))
    assert_same(fast[0, :4], torch.stack(slow), gate.parameters())


def test_cc_has_one_softmax_over_all_records():
    model, examples = variant("cc")
    batch, d = collate(examples["train"][:1]), torch.randn(1, 1, 10)
    memory, _ = model.start(batch, model.encoder(batch))
    present, query = batch.column[0] != PAD, model.decoder.attention.queries(d[0, 0])[10:]
    slow = loops.softmax([query @ r for r in model.encoder.embed(batch)[0][present]])
    memory = model.decoder.cover(memory, batch.previous[:, None, :1], slice(None))
    fast = model.decoder.attention(d, memory)[1][0, 0].exp()
    assert_same(fast[present.flatten()], torch.stack(list(slow)), model.encoder.parameters())


def test_ncp_and_tr_by_hand():
    model, examples = variant("ncp-tr")
    for parameter in model.parameters():  # now every choice is uniform
        nn.init.zeros_(parameter)
    game, words = examples["train"][0], len(model.vocab.words)
    actions = torch.tensor([[words + 3], [5], [words + 1], [words + 3], [END]])
    terms = model(collate([replace(game, actions=actions)]))

    items = int((game.column != PAD).sum()) + 1  # with the end
    plan = math.log(items * (items - 1) * (items - 2))  # cell 3, cell 1, the end
    text, tr = 2 * math.log(2 * words) + 3 * math.log(2 * 2), 3 * math.log(2)
    expected = {"loss": text + plan + 0.1 * tr, "text": text, "plan": plan, "tr": tr}
    assert {name: term.item() for name, term in terms.items()} == pytest.approx(expected)


def test_ncp_reads_its_plan_in_order_and_copies_nothing_else():
    model, examples = variant("ncp", min_plan=7, min_length=9, max_length=9)
    batch = collate(examples["valid"][:1])
    encoded, planner = model.encoder(batch), model.planner
    items, _ = planner.items(batch, encoded)
    when = torch.full((1, items.shape[1] - 1), math.inf)
    when[0, [3, 1, 9]] = torch.tensor([0.0, 2, 5])
    plan, _ = planner.teach(batch, encoded, when)
    assert plan.tolist() == [[3, 1, 9, items.shape[1] - 1]]
    records = planner.follow(batch, encoded, plan)[1].records.flatten(1, 2)
    vectors = items[:, [3, 1, 9]]
    assert_same(records[:, [3, 1, 9]], vectors + planner.reader(vectors)[0], planner.parameters())

    model.decoder.switch.bias.data[1] = 9  # all it wants is to copy
    planned = model.start(batch, encoded)[0].present.flatten()
    cells = model.decoder.cell_of(torch.tensor(search(model, batch)[0]))
    assert planned.sum() >= 7 and (cells >= 0).any() and planned[cells[cells >= 0]].all()


@pytest.mark.parametrize("parallel", [False, True])
def test_only_in_series_do_the_rows_read_the_columns(parallel):
    model, examples = variant("henc", parallel=parallel)
    model.encoder(collate(examples["train"][:1])).by_row.sum().backward()
    assert (model.encoder.columns.combine.weight.grad is None) == parallel


def test_given_ranks_and_both_directions_by_hand():
    game = variant("henc")[1]["train"][0]
    number = torch.tensor([[9.0, 1, 5], [2, 7, 5], [0, 0, 0]])
    numeric = torch.tensor([[True] * 3, [True] * 3, [False] * 3])
    batch = collate([replace(game, number=number, numeric=numeric, table=torch.tensor([1, 1, 2]))])
    assert given_ranks(batch)[0, ..., 0].tolist() == [[1, 2, 1], [2, 1, 1], [0, 0, 0]]
    assert given_ranks(batch)[0, ..., 1].tolist() == [[1, 3, 1], [3, 1, 1], [0, 0, 0]]
    vectors = torch.zeros(1, 3, 3, 4)
    assert number_sets(batch, vectors, "ascending")[0].keys[0, :2].tolist() == [9, 2]
    assert importance_sets(batch, vectors, "descending")[0].keys[0].tolist() == [0, -1, 0]


def test_separate_learns_only_to_rank():
    model, examples = variant("separate")
    assert list(model(collate(examples["train"][:2]))) == ["loss", "nr", "ir"]
    with pytest.raises(UserError, match="only to rank"):
        write(model, small_splits()["valid"])


def test_the_original_order_by_hand():
    model, game = variant("separate")[0], small_splits()["valid"][0]
    for i, entity in enumerate(game.entities):  # only PTS has numbers, and they rise down the rows
        entity.cells = dict.fromkeys(entity.cells, "N/A") | ({"PTS": str(i)} if i > 1 else {})
    game.entities = game.entities[:5]  # three of one side, of whom the middle one is in place
    assert ranking_scores(model, [game])["nr_original_accuracy"] == pytest.approx(100 / 3)


def test_the_selectors_loss_and_choice_by_hand():
    model, examples = variant("henc", "small", threshold=0.25)
    nn.init.zeros_(model.selector.out.weight)
    game = examples["train"][0]
    cell = int(game.numeric.flatten().nonzero()[0])
    batch = collate(
        [replace(game, actions=torch.tensor([[model.decoder.words + 2 * cell], [END]]))]
    )
    for p, chosen in ((0.2, 0), (0.3, game.numeric.sum())):
        model.selector.out.bias.data[:] = math.log(p / (1 - p))
        assert model.start(batch, model.encoder(batch))[0].chosen.sum() == chosen
        loss = -math.log(p) - (int(game.numeric.sum()) - 1) * math.log(1 - p)
        assert model(batch)["selection"].item() == pytest.approx(loss, rel=1e-4)


def test_a_pair_of_numbers_is_chosen_together_and_more_facts_get_more_room():
    model, examples = variant("henc", "small")
    batch, columns = collate(examples["train"][:1]), model.vocab.player_columns
    made, tried, points = map(columns.index, ("FGM", "FGA", "PTS"))
    p = torch.zeros_like(batch.number)
    p[0, 2, [made, tried, points]] = torch.tensor([0.4, 0.1, 0.3])
    p[0, 3, [made, tried]] = torch.tensor([0.3, 0.0])
    chosen = choose(p, batch, model.vocab, 0.2)[0].nonzero().tolist()
    assert chosen == [[2, column] for column in sorted([made, tried, points])]
    assert fitting_length(p, torch.tensor([[100]])).item() == pytest.approx(62 + 4 * 1.1)


def test_a_date_outside_the_training_data_takes_the_nearest_month():
    vocab, game = variant("henc", "small")[0].vocab, small_splits()["valid"][0]
    days = date(1990, 1, 1), date(2090, 1, 3), None  # a Monday and a Tuesday
    early, late, undated = (vocab.encode(replace(game, day=day)).day.tolist() for day in days)
    assert (early, late, undated[0]) == ([0, 0], [len(vocab.months) - 1, 1], late[0]) and late[0]


def test_numbers_are_made_plain_and_never_generated():
    text = "a steal , a pair of blocks and a steal attempt from three - point range , three times ."
    assert "|".join(plain_numbers(text.split())) == (
        "one|steal|,|two|blocks|and|a|steal|attempt|from|three - point|range|,|three|times|."
    )
    model, examples = variant("henc", "small", min_length=5, max_length=5)
    numbers = [model.vocab.words[w] for w in model.vocab.words.tokens if number_at([w], 0)]
    model.decoder.generator.bias.data[numbers] = 99
    assert numbers and not {*numbers} & {*search(model, collate(examples["valid"][:1]))[0]}
