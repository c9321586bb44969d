"""Li et al. section 3, equation by equation, and the properties of the whole model."""

import math
from dataclasses import asdict, replace

import loops
import pytest
import torch
import torch.nn.functional as F
from conftest import CONFIGS, NARROW, assert_same, build, small_splits
from torch import nn

from d2t.batching import collate
from d2t.config import TABLE_PAPER as PAPER
from d2t.config import TABLE_PRESETS as PRESETS
from d2t.devices import autocast
from d2t.li_model import LiModel
from d2t.li_ranking import column_ranks, importance_sets, number_sets
from d2t.table_data import TEAMS, entity_graph
from d2t.table_games import parse_game
from d2t.table_model import TableModel
from d2t.table_task import order_scores, ranking_scores
from d2t.table_writing import search, write
from d2t.training import learning_rate, make_optimizer, update
from d2t.vocab import END, PAD, START

SMALL = CONFIGS["small"]
BASELINES = ("cc", "ncp-tr", "ncp-henc", "ent", "hetd", "du")
VARIANTS = CONFIGS | {
    **{name: replace(SMALL.for_model(name), model=name) for name in BASELINES},
    "ablated": replace(SMALL, parallel=True, reasoning="gate", rank_embeddings="ne-ie"),
}
both_presets = pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
all_variants = pytest.mark.parametrize("config", VARIANTS.values(), ids=VARIANTS)
SHORT = {"min_length": 6, "max_length": 12}


def trainable(model):
    """All the weights but DU's frozen comparer."""
    return [parameter for parameter in model.parameters() if parameter.requires_grad]


def test_the_paper_preset_is_the_papers_setting():
    stated = {  # section 4.2
        "width": 600, "gat_layers": 2, "heads": 2, "decoder_layers": 2, "feed": "attention",
        "dropout": 0.3, "bptt": 100, "beam": 5, "pointer_width": 600,
        "nr_weight": 0.9, "ir_weight": 0.25,
    }  # fmt: skip
    from_their_code = {
        "feature_width": 100, "optimizer": "adagrad", "learning_rate": 0.15, "clip": 5,
        "init_range": 0.1, "batch_size": 5, "epochs": 50, "min_length": 150, "max_length": 850,
        "score_width": 64, "min_count": 1, "precision": "auto", "min_plan": 35,
    }  # fmt: skip
    unablated = {
        "model": "henc", "reasoning": "gat", "rank_embeddings": "none",
        "nr_order": "descending", "ir_order": "ascending",
    }  # fmt: skip
    # Everything else is off. These are read only by parts that are off.
    unread = ("threshold", "comparison_gain", "length_scale", "comparer_steps")
    switched_on = {k: v for k, v in asdict(PAPER).items() if v and k not in unread}
    assert switched_on == stated | from_their_code | unablated
    rates = [learning_rate(PAPER, 0.5, epoch) for epoch in (1, 3, 4, 5)]
    assert rates == pytest.approx([0.15, 0.15, 0.15 * 0.97, 0.15 * 0.97**2])


@pytest.mark.parametrize("preset", ["paper", "paper-tiny"])
def test_the_paper_presets_run_nothing_but_the_papers_files(preset):
    model, _ = build(replace(PRESETS[preset], **NARROW))
    rooms = {type(module).__module__ for module in model.modules()}
    ours = {room.removeprefix("d2t.") for room in rooms if room.startswith("d2t.")}
    assert ours == {
        "li_model",
        "li_encoder",
        "li_decoder",
        "attention",
        "gat",
        "kernels",
        "pointer",
    }


def test_with_every_extension_off_our_model_is_the_papers():
    pure, examples = build(replace(CONFIGS["paper"], **SHORT))
    ours, batch = TableModel(pure.vocab, pure.config), collate(examples["train"][:3])
    ours.load_state_dict(pure.state_dict())
    assert type(pure) is LiModel and ours.generate(batch) == pure.generate(batch)
    torch.testing.assert_close(ours(batch), pure(batch))


def test_encoder_eq_1_to_6():
    model, examples = build(CONFIGS["paper"])
    encoder, game = model.encoder, examples["train"][0]
    cells = [tuple(cell) for cell in (game.column != PAD).nonzero().tolist()]

    embed = encoder.embed
    r_emb = {}
    for i, j in cells:
        parts = [embed.entity(game.entity[i]), embed.column(game.column[i, j])]
        parts += [embed.value(game.value[i, j]), embed.feature(game.feature[i])]
        r_emb[i, j] = F.relu(embed.project(torch.cat(parts)))

    def in_context(layer, r, cell, line):
        others = [r[other] for other in line if other != cell]
        alpha = loops.softmax([loops.additive(layer.score, r[cell], o) for o in others])  # eq. 1
        context = loops.average(alpha, others)  # eq. 2
        return layer.combine.weight @ torch.cat([context, r[cell]])  # eq. 3

    def column(i, j):
        return [(a, b) for a, b in cells if b == j and game.table[a] == game.table[i]]

    def row(i):
        return [cell for cell in cells if cell[0] == i]

    r_col = {cell: in_context(encoder.columns, r_emb, cell, column(*cell)) for cell in cells}
    r_row = {cell: in_context(encoder.rows, r_col, cell, row(cell[0])) for cell in cells}

    r_f = {}
    for cell in cells:
        views = [r_col[cell], r_row[cell]]
        general = torch.tanh(encoder.fuse.general(torch.cat(views)))
        s = loops.softmax([loops.additive(encoder.fuse.score, general, v) for v in views])  # eq. 4
        r_f[cell] = loops.average(s, views)

    entities = []
    for i in range(len(game.table)):
        records = [r_f[cell] for cell in row(i)]
        general = sum(records) / len(records)
        scores = [loops.additive(encoder.entity_init.score, general, r) for r in records]  # eq. 5
        entities.append(loops.average(loops.softmax(scores), records))  # eq. 6
    e = torch.stack(entities)[None]
    for layer in encoder.reasoning:  # eq. 7 to 10 are in test_parts
        e = layer(e, game.edges[None])

    encoded = encoder(collate([game]))
    for fast, slow in zip(encoded, (r_col, r_row, r_f), strict=False):
        assert_same(
            fast[0][game.column != PAD], torch.stack([*slow.values()]), encoder.parameters()
        )
    assert_same(encoded.entities, e, encoder.parameters())


def by_hand(table, **fields):
    """A batch of one game, of which only some fields matter."""
    game = build(CONFIGS["paper"])[1]["train"][0]
    fields = {name: torch.tensor(value) for name, value in (fields | {"table": table}).items()}
    return collate([replace(game, **fields)])


def test_entity_graph_figure_1c(raw_game):
    # The home team, the visiting team, three visitors and two home players.
    joined = {tuple(edge) for edge in entity_graph(parse_game(raw_game)).nonzero().tolist()}
    edges = {(0, 1), (1, 2), (1, 3), (1, 4), (2, 3), (2, 4), (3, 4), (0, 5), (0, 6), (5, 6)}
    assert joined == edges | {(j, i) for i, j in edges}


def test_ranking_targets_by_hand():
    number = [[90.0, 30], [80, 40], [29, 3], [10, 8], [10, 0], [50, 1]]
    numeric = [[True, True]] * 4 + [[True, False], [True, True]]
    batch = by_hand([1, 1, 2, 2, 2, 3], number=number, numeric=numeric)
    ranks = column_ranks(batch)[0][batch.numeric[0]]
    assert ranks.tolist() == [0, 1, 1, 0, 0, 1, 1, 0, 1, 0, 0]

    def listed(groups):
        return [
            keys[mask].tolist() for g in groups for keys, mask in zip(g.keys, g.mask, strict=True)
        ]

    vectors = torch.zeros(1, 6, 2, 7)
    # Keys ascend, so the largest value has the lowest. A set of one is nothing to sort.
    assert listed(number_sets(batch, vectors)) == [
        [-90, -80],
        [-30, -40],
        [-29, -10, -10],
        [-3, -8],
    ]
    assert listed(importance_sets(batch, vectors)) == [[0, 1], [1, 0], [0, 1], [1, 0], [0, 0]]


def test_decoder_and_loss_eq_11_to_13():
    model, examples = build(replace(CONFIGS["paper"], bptt=7))
    decoder, game = model.decoder, examples["train"][0]
    # Twelve tokens, one of them allowed to come from either of two cells.
    first_copy = int((game.actions[:, 0] >= decoder.words).nonzero()[0])
    actions = F.pad(game.actions[:12, :1], (0, 1))
    actions[first_copy, 1] = actions[first_copy, 0] + model.vocab.width
    batch = collate([replace(game, actions=actions)])
    encoded = model.encoder(batch)
    r, e = encoded.records[0], encoded.entities[0]
    rows = [[j for j, column in enumerate(line) if column != PAD] for line in game.column]
    w_row, w_cell = decoder.attention.queries.weight.chunk(2)

    h, c = [e.mean(dim=0)] * 2, [e.mean(dim=0)] * 2
    output, word, loss = torch.zeros(10), START, 0
    for t, right in enumerate(actions.tolist()):
        if t == 7:  # truncated BPTT
            h, c, output = [x.detach() for x in h], [x.detach() for x in c], output.detach()
        x = torch.cat([decoder.embed.weight[word], output])  # input feeding
        h[0], c[0] = loops.lstm(decoder.layers[0], x, h[0], c[0])
        h[1], c[1] = loops.lstm(decoder.layers[1], h[0], h[1], c[1])
        beta, joint = loops.softmax([(w_row @ h[1]) @ e_i for e_i in e]), {}
        for i, columns in enumerate(rows):
            alpha = loops.softmax([(w_cell @ h[1]) @ r[i, j] for j in columns])
            joint |= {(i, j): beta[i] * a for j, a in zip(columns, alpha, strict=True)}  # eq. 11
        context = sum(weight * r[cell] for cell, weight in joint.items())  # eq. 12
        output = torch.tanh(decoder.attention.output(torch.cat([context, h[1]])))

        generate, copy = decoder.switch(output)
        p_copy = torch.sigmoid(copy - generate)
        if right[0] < decoder.words:
            p, word = (1 - p_copy) * decoder.generator(output).softmax(0)[right[0]], right[0]
        else:
            sources = [divmod(a - decoder.words, model.vocab.width) for a in right if a != PAD]
            p, word = p_copy * sum(joint[cell] for cell in sources), game.copy_word[sources[0]]
        loss -= p.log()  # eq. 13
    assert_same(model(batch)["text"], loss, model.parameters())


def test_joint_loss_eq_16_to_18_by_hand():
    model, _ = build(CONFIGS["paper"])
    for parameter in model.parameters():  # now every choice is uniform
        nn.init.zeros_(parameter)
    game, words, columns = build(CONFIGS["paper"])[1]["train"][0], len(model.vocab.words), 8
    assert (game.column != PAD).all(dim=1)[0] and game.column.shape[1] == columns
    numeric, number = torch.zeros_like(game.numeric), torch.zeros_like(game.number)
    numeric[:2, :3] = True  # the teams' first three columns: ranks (0, 0, 1) and (1, 1, 0)
    number[:2, :3] = torch.tensor([[9.0, 9, 1], [1, 1, 9]])
    actions = torch.tensor([[5], [words + 1], [END]])  # a word, a copy from the first row, the end
    terms = model(collate([replace(game, numeric=numeric, number=number, actions=actions)]))

    text = 2 * math.log(2 * words) + math.log(2 * len(game.table) * columns)
    nr = math.log(2)  # each of three columns: one order of two
    ir = (math.log(3) + math.log(3)) / 2  # each row has a tie: two orders of six
    expected = {"loss": text + 0.9 * nr + 0.25 * ir, "text": text, "nr": nr, "ir": ir}
    assert {name: term.item() for name, term in terms.items()} == pytest.approx(expected)


@pytest.mark.parametrize("feed", ["attention", "record"])
@pytest.mark.parametrize(("bptt", "reaches"), [(0, True), (6, True), (5, False)])
def test_truncation_cuts_the_gradient_and_nothing_else(feed, bptt, reaches):
    def sixth_output(bptt):
        model, examples = build(replace(CONFIGS["small"], feed=feed, bptt=bptt))
        batch = collate(examples["train"][:1])
        memory, state = model.start(batch, model.encoder(batch))
        output = model.decoder(memory, state, batch.previous)[0][0, 5]
        return output, torch.autograd.grad(output[0], state.hidden, materialize_grads=True)[0]

    output, gradient = sixth_output(bptt)
    assert bool(gradient.any()) == reaches
    torch.testing.assert_close(output, sixth_output(0)[0])


@all_variants
def test_stepping_as_search_does_gives_the_training_probabilities(config):
    model, examples = build(config)
    decoder, game = model.eval().decoder, examples["train"][1]
    batch = collate([replace(game, actions=game.actions[:, :1])])
    if config.countdown:  # it starts at zero, which would hide a miscount
        nn.init.normal_(decoder.countdown.weight)
        nn.init.normal_(model.calendar.shift.weight)
    given = []  # what training hands to the decoder
    decoder.register_forward_pre_hook(lambda _, inputs: given.extend(inputs))
    fast, (memory, state, _) = model(batch)["text"], given
    history, slow = torch.tensor([[[START]]]), 0
    for action in batch.actions[0]:
        log_probs, state = decoder.predict(memory, state, history)
        assert log_probs.exp().sum().item() == pytest.approx(1, abs=1e-5)
        slow -= log_probs[0, 0, action[0]]
        history = torch.cat([history, action[None, None]], dim=-1)
    assert_same(fast, slow, trainable(model))


def test_coverage_by_hand():
    model, examples = build(replace(CONFIGS["small"], min_length=9))
    decoder, batch, width = model.decoder, collate(examples["train"][:1]), model.vocab.width
    memory, _ = model.start(batch, model.encoder(batch))
    cell_3_1, cell_0_2 = decoder.words + (3 * width + 1) * 2, decoder.words + 2 * 2 + 1
    coverage = decoder.cover(memory, torch.tensor([[[START, cell_3_1, 9, cell_0_2]]]), slice(None))
    copied = [cells.nonzero().tolist() for cells in coverage.copied[0]]
    assert copied == [[], [[3, 1]], [[3, 1]], [[0, 2], [3, 1]]]
    rows = [row.nonzero().flatten().tolist() for row in coverage.current_row[0]]
    assert rows == [[], [3], [3], [0]] and coverage.left.tolist() == [[9, 8, 7, 6]]


@all_variants
def test_shapes_and_that_every_weight_learns(config):
    model, examples = build(config)
    batch = collate(examples["train"][:3])
    (games, rows, columns), steps = batch.value.shape, batch.actions.shape[1]
    encoded = model.encoder(batch)
    assert [x.shape for x in encoded] == [(games, rows, columns, 10)] * 3 + [(games, rows, 10)]
    decoded = model.decoder(*model.start(batch, encoded), batch.previous)
    actions = len(model.vocab.words) + rows * columns * model.vocab.forms
    assert model.decoder.log_probs(*decoded).shape == (games, steps, actions)

    model(batch)["loss"].backward()
    assert [
        name for name, p in model.named_parameters() if p.requires_grad and not p.grad.any()
    ] == []


@all_variants
def test_padding_and_batch_mates_change_nothing(config):
    model, examples = build(replace(config, **SHORT))
    games, _ = examples["train"][:4], model.eval()
    assert len({len(game.table) for game in games}) > 1 < len({len(game.actions) for game in games})
    alone = [model(collate([game])) for game in games]
    for name, term in model(collate(games)).items():
        assert_same(term, sum(terms[name] for terms in alone) / 4, trainable(model))
    assert search(model, collate(games)) == [search(model, collate([game]))[0] for game in games]


@both_presets
def test_a_limit_below_the_least_length_cuts_the_text_there(config):
    model, examples = build(replace(config, min_length=50, max_length=7))
    assert list(map(len, search(model, collate(examples["valid"])))) == [7] * 4


def test_hidden_names_make_a_stranger_like_anyone_else():
    model, _ = build(replace(CONFIGS["small"], **SHORT))
    game = small_splits()["valid"][0]
    before = model.vocab.encode(game)
    for player in game.players:
        player.name = "Zoë Never-Seen"
        player.cells |= {"FIRST_NAME": "Zoë", "SECOND_NAME": "Never-Seen"}
    assert all(map(torch.equal, before, model.vocab.encode(game)))


def test_copy_rules_never_copy_a_number_twice():
    repeats = {}
    for rules in (False, True):
        settings = {"min_length": 40, "max_length": 40, "no_repeat": 0, "copy_rules": rules}
        model, examples = build(replace(CONFIGS["small"], **settings))
        model.decoder.switch.bias.data[1] = 9  # all it wants is to copy
        batch = collate(examples["valid"])
        repeats[rules] = 0
        for numeric, actions in zip(batch.numeric.flatten(1), search(model, batch), strict=True):
            cells = model.decoder.cell_of(torch.tensor(actions)).tolist()
            numbers = [cell for cell in cells if cell >= 0 and numeric[cell]]
            repeats[rules] += len(numbers) - len(set(numbers))
    assert repeats[False] > 0 == repeats[True]


def test_ranking_scores_by_hand():
    # Two of three places wrong, by one swap; then all right. Ties are equal keys, so never wrong.
    accuracy, alike = order_scores([([2, 1, 3], [1, 2, 3]), ([1, 1], [1, 1])])
    assert (accuracy, alike) == pytest.approx((100 * 3 / 5, 100 * (2 / 3 + 1) / 2))


def test_an_indifferent_pointer_gets_no_credit_for_sorted_input():
    model, _ = build(CONFIGS["small"])
    for pointer in (model.nr, model.ir):
        nn.init.zeros_(pointer.score.out.weight)
    scores = ranking_scores(model, small_splits()["valid"])
    assert len(scores) == 8 and max(scores.values()) < 80


@all_variants
def test_no_tensor_strays_to_the_default_device(config):
    """On CUDA the model is not on the default device. `meta` shows the same faults without one."""
    model, examples = build(replace(config, **SHORT, ranked_games=1))
    games, optimizer = small_splits()["valid"], make_optimizer(model, config)
    expected = write(model, games), ranking_scores(model, games)
    with torch.device("meta"):
        assert (write(model, games), ranking_scores(model, games)) == expected
        terms = update(model.train(), collate(examples["train"][:3]), optimizer, config)
    assert terms["loss"] > 0


@all_variants
def test_bf16_stays_close_to_fp32(config, monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)  # its LSTM needs hardware bf16
    monkeypatch.setattr("d2t.devices.has_bf16", lambda device: True)
    model, examples = build(replace(config, **SHORT))
    batch, _ = collate(examples["train"][:3]), model.eval()
    with autocast(torch.device("cpu"), "bf16"):
        rough = model(batch)["loss"]
        rough.backward()
        assert len(search(model, batch)) == 3
    assert rough.item() != model(batch)["loss"].item()
    assert rough.item() == pytest.approx(model(batch)["loss"].item(), rel=0.02)
    assert all(p.grad.isfinite().all() for p in trainable(model))


def test_teams_are_the_first_two_rows():
    for game in build(CONFIGS["small"])[1]["train"]:
        assert (game.table == TEAMS).nonzero().flatten().tolist() == [0, 1]
