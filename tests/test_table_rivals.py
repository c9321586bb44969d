"""ENT, HETD, DU and DUV against loops over their equations, and through the usual commands."""

import json
import math
from dataclasses import replace
from datetime import date

import loops
import pytest
import torch
import torch.nn.functional as F
from conftest import CONFIGS, assert_same, build, small_splits, toy_games
from in_process import script
from torch import nn

from d2t import table_writing, training
from d2t.batching import collate
from d2t.files import UserError
from d2t.runs import Run
from d2t.table_baselines import Comparer, Verifier, ended, returns
from d2t.table_data import TEAMS
from d2t.table_model import load_model, verifier_of
from d2t.training import make_optimizer, update
from d2t.vocab import END, START


def variant(name, preset="paper", **settings):
    return build(replace(CONFIGS[preset].for_model(name), model=name, **settings))


def cells_of(game):
    return [row.nonzero().flatten().tolist() for row in game.present]


# ---- ENT


@pytest.mark.parametrize("feed", ["attention", "record"])
def test_ents_memory_and_attention(feed):
    model, examples = variant("ent", feed=feed, bptt=0)
    game, attention, states = examples["train"][0], model.decoder.attention, []
    batch, w = collate([game]), attention.memory
    attention.register_forward_pre_hook(lambda _, inputs: states.extend(inputs[0][0]))
    memory, state = model.start(batch, model.encoder(batch))
    outputs, log_attention = model.decoder(memory, state, batch.previous[:, :4])

    grid = model.encoder.embed(batch)[0]
    rows = [[grid[k, j] for j in cells] for k, cells in enumerate(cells_of(game))]
    records = [r for row in rows for r in row]
    torch.testing.assert_close(state.hidden[0, 0, 1], sum(records) / len(records))
    u, slow = [w.first(sum(row) / len(row)) for row in rows], []
    for d in states:
        gamma = torch.sigmoid(w.any_change(d))
        deltas = [gamma * torch.sigmoid(w.by_state(d) + w.by_entity(u_k)) for u_k in u]
        u = [(1 - x) * u_k + x * w.candidate(d) for x, u_k in zip(deltas, u, strict=True)]
        psi = loops.softmax([attention.entity_query(d) @ u_k for u_k in u])
        query, a = attention.queries(d)[10:], []
        for psi_k, row in zip(psi, rows, strict=True):
            a += [psi_k * alpha for alpha in loops.softmax([query @ r for r in row])]
        output = torch.tanh(attention.output(torch.cat([loops.average(a, records), d])))
        slow.append(torch.cat([output, torch.stack(a)]))
    fast = torch.cat([outputs[0], log_attention[0].exp()[:, game.present.flatten()]], dim=1)
    assert_same(fast, torch.stack(slow), model.parameters())


def test_each_beam_has_its_own_memories_and_a_shut_gate_keeps_them():
    model, examples = variant("ent")
    batch, decoder = collate(examples["train"][:1]), model.decoder
    memory, start = model.start(batch, model.encoder(batch))
    two = type(start)(*(torch.cat([part, part], dim=1) for part in start))
    history = torch.tensor([[[START, 5], [START, 6]]])
    both = decoder.predict(memory, two, history)[1].cell[0, :, 2:]
    alone = decoder.predict(memory, start, history[:, 1:])[1].cell[0, 0, 2:]
    torch.testing.assert_close(both[1], alone)
    assert not torch.allclose(both[0], both[1])
    nn.init.constant_(decoder.attention.memory.any_change.bias, -99)
    after = decoder.predict(memory, start, history[:, :1])[1]
    torch.testing.assert_close(after.cell[:, :, 2:], start.cell[:, :, 2:])


def test_ents_loss_counts_every_way_to_write_a_word():
    model, examples = variant("ent")
    game, words = examples["train"][0], len(model.vocab.words)
    for parameter in model.parameters():  # now every choice is uniform
        nn.init.zeros_(parameter)
    copy_word = torch.zeros_like(game.copy_word)
    copy_word[0, 1] = copy_word[2, 0] = 7
    actions = torch.tensor([[words + 1], [7], [END]])  # word 7 copied, and then generated
    batch = collate([replace(game, copy_word=copy_word, actions=actions)])
    cells = sum(1 / len(game.table) / len(cells_of(game)[row]) for row in (0, 2))
    expected = -2 * math.log(0.5 / words + 0.5 * cells) - math.log(0.5 / words)
    assert model(batch)["text"].item() == pytest.approx(expected)


def test_ent_refuses_sentence_tags():
    with pytest.raises(UserError, match="--no-sentence-tags"):
        replace(CONFIGS["small"], model="ent")


# ---- HETD


def test_hetds_encoder():
    model, examples = variant("hetd")
    game, encoder = examples["valid"][0], model.encoder
    game = replace(game, history=torch.randint_like(game.history, len(model.vocab.values)))
    batch, cells, time = collate([game]), cells_of(game), encoder.time
    grid, table = encoder.embed(batch)[0], game.table.tolist()

    def narrow(score, x, y):
        f_x, f_y = (F.elu(score.f[0](z), alpha=0.1) for z in (x, y))
        return (score.product.query.weight @ f_x) @ f_y

    def additive(score, x, y):
        return score.out.weight[0] @ torch.tanh(score.query(x) + score.key(y))

    def mix(block, score, x, others):
        alpha = loops.softmax([score(block.score, x, y) for y in others])
        return torch.tanh(block.combine[0](torch.cat([loops.average(alpha, others), x])))

    def cell(i, j):
        row = mix(encoder.rows, narrow, grid[i, j], [grid[i, k] for k in cells[i] if k != j])
        mates = [grid[k, j] for k in range(len(table)) if k != i and table[k] == table[i]]
        whose = encoder.embed.entity(game.entity[i]), encoder.embed.column(game.column[i, j])
        window = [
            F.relu(time.project(torch.cat([time.value(value), *whose]))) + time.position[slot]
            for slot, value in enumerate([*game.history[i, j], game.value[i, j]])
        ]
        column = mix(encoder.columns, narrow, grid[i, j], mates)
        views = [row, column, mix(time.mix, additive, window[2], window[:2])]
        g = torch.tanh(encoder.fuse.general(torch.cat(views)))
        weights = loops.softmax([loops.additive(encoder.fuse.score, g, view) for view in views])
        return loops.average(weights, views)

    fused = [torch.stack([cell(i, j) for j in row]) for i, row in enumerate(cells)]
    means = torch.stack([row.mean(dim=0) for row in fused])
    rows = encoder.gate(means[None], game.edges[None])[0]  # `test_the_content_gate` has its loop
    encoded = encoder(batch)
    fast = torch.cat([encoded.records[0][game.present], encoded.entities[0]])
    assert_same(fast, torch.cat([*fused, rows]), encoder.parameters())


def test_a_history_holds_only_the_two_latest_earlier_games():
    vocab, game = variant("hetd")[0].vocab, small_splits()["valid"][0]
    numbers = [value for value in vocab.values.tokens if value.isdigit()][:6]

    def played(day, points):
        player = replace(game.players[0], cells=game.players[0].cells | {"PTS": points})
        return replace(game, day=day and date(1990, 1, day), entities=[*game.teams, player])

    def history(day):
        values = vocab.encode(played(day, "0")).history[2, vocab.player_columns.index("PTS")]
        return values.tolist()

    # Out of order, with one game twice and one undated.
    season = [(20, 4), (5, 0), (15, 3), (9, 1), (12, 2), (12, 2), (None, 5)]
    vocab.remember(played(day, numbers[n]) for day, n in season)
    first, second, third, *_ = (vocab.values[number] for number in numbers)
    missing = vocab.values["N/A"]
    assert history(15) == history(13) == [second, third]
    assert history(9) == [missing, first]
    assert history(5) == history(None) == [missing, missing]


def test_only_training_tables_are_history_and_none_is_saved():
    (model, examples), splits = variant("hetd"), small_splits()
    vocab, found = model.vocab, 0
    column = vocab.team_columns.index("TEAM-PTS")
    for split in ("train", "valid"):
        for game, example in zip(splits[split], examples[split], strict=True):
            before = sorted((g for g in splits["train"] if g.day < game.day), key=lambda g: g.day)
            teams = [team for g in before for team in g.teams if team.name == game.teams[0].name]
            points = ["N/A", "N/A", *(team.cells["TEAM-PTS"] for team in teams)][-2:]
            assert example.history[0, column].tolist() == [vocab.values[p] for p in points]
            found += len(teams)
    assert found > 10 and vocab.to_json() == variant("henc")[0].vocab.to_json()


# ---- DU and DUV


def test_the_comparer_reads_one_column_as_a_set_and_its_loss():
    model, examples = variant("du")
    game, comparer = examples["train"][0], Comparer(model.vocab, model.config)
    game.number[3] = game.number[2]  # ties, which are skipped
    vectors, losses = comparer.vectors(collate([game]))[0], []
    for j in range(game.value.shape[1]):
        for side in (game.table == TEAMS, game.table != TEAMS):
            rows = (side & game.numeric[:, j]).nonzero().flatten().flip(0)
            if not len(rows):
                continue
            x = comparer.value(game.value[rows, j])[None]
            for layer in comparer.layers:
                x = layer(x, torch.ones(1, 1, len(rows), dtype=torch.bool), None, None, None)
            torch.testing.assert_close(vectors[rows, j], x[0])
            scored = list(zip(comparer.score(x[0])[:, 0], game.number[rows, j], strict=True))
            for s_i, n_i in scored:
                for s_j, n_j in (other for other in scored if other[1] != n_i):
                    p_i, p_j = loops.softmax([s_i, s_j])
                    losses.append(F.relu(0.3 - (1 if n_i > n_j else -1) * (p_i - p_j)))
    assert_same(comparer(collate([game]))["loss"], sum(losses) / len(losses), comparer.parameters())


def test_the_comparer_learns_and_then_stands_for_the_numbers_unchanged():
    model, examples = variant("du", comparer_steps=60)
    batch, comparer = collate(examples["train"]), model.encoder.comparer
    before = comparer(batch)["loss"]
    comparer.pretrain(model.vocab, examples["train"])
    after = comparer(batch)["loss"]
    assert after < before / 2

    embed, given = model.encoder.writing.embed, []
    embed.project.register_forward_pre_hook(lambda _, inputs: given.append(inputs[0][..., 6:16]))
    update(model, batch, make_optimizer(model, model.config), model.config)
    assert comparer(batch)["loss"] == after
    torch.testing.assert_close(given[0][batch.numeric], comparer.vectors(batch)[batch.numeric])


def test_dus_planner_and_writer_learn_apart():
    model, examples = variant("du")
    terms, reached = model(collate(examples["train"][:2])), {}
    weights = {name: p for name, p in model.named_parameters() if p.requires_grad}
    for term in ("plan", "text"):
        gradients = torch.autograd.grad(terms[term], weights.values(), materialize_grads=True)
        reached[term] = {name for name, g in zip(weights, gradients, strict=True) if g.any()}
    assert "encoder.planning.gate.gate.weight" in reached["plan"]
    assert "encoder.writing.embed.project.weight" in reached["text"]
    assert not reached["plan"] & reached["text"]


def test_a_plan_is_drawn_from_the_two_likeliest_records():
    model, examples = variant("duv")
    batch, pointer = collate(examples["train"][:1]), model.planner.pointer
    encoded = model.encoder(batch)
    # An end that is like the mean record is never the likeliest, so the plan is a long one.
    model.planner.end.data = model.planner.choices(batch, encoded)[0][0, :-1].mean(dim=0).detach()
    plans, log_pi = model.planner.sample(batch, encoded)
    items, exists = (part[0] for part in model.planner.choices(batch, encoded))
    remaining = exists.nonzero().flatten().tolist()
    h, c, previous = pointer.narrow(items[exists].mean(dim=0)), torch.zeros(5), pointer.start
    slow, places = [], []
    for choice in plans[0].tolist():
        h, c = loops.lstm(pointer.lstm, previous, h, c)
        scores = {i: (pointer.score.query.weight @ h) @ items[i] for i in remaining}
        two = sorted(scores, key=scores.get, reverse=True)[:2]
        places.append(two.index(choice))
        slow.append(loops.softmax([scores[i] for i in two])[places[-1]].log())
        previous = items[choice]
        remaining.remove(choice)
    assert set(places) == {0, 1}
    assert_same(log_pi[0], torch.stack(slow), pointer.parameters())


def test_the_rewards_by_hand():
    # Rows have 10 cells, and 90 is the end. The plan has 2 of 4 gold records and 2 of 3 gold
    # entities, and is 3 edits from the gold plan: 0.1 + 0.0667 + 0.075 - 0.2.
    whole = 0.2 * 2 / 4 + 0.1 * 2 / 3 + 0.3 * (1 - 3 / 4) - 0.2
    rewards = [whole - 0.25 - 0.15, whole + 0.25 + 0.15, whole - 0.25 + 0.15, whole + 0.25 + 0.15]
    expected = [sum(0.9**k * r for k, r in enumerate(rewards[t:])) for t in range(4)]
    assert returns([55, 11, 13, 90], [11, 12, 30, 90], 10) == pytest.approx(expected)
    terms = Verifier.agreement(torch.tensor([[2, 1, 9, 4]]), torch.tensor([[1, 2, 3, 9]]), 9)
    expected = {"loss": 1 - (6 / 7 + 0.5) / 2, "plan_f1": 6 / 7, "plan_order": 0.5}
    assert {name: term.item() for name, term in terms.items()} == pytest.approx(expected)


def test_duvs_objective_and_its_growing_weight():
    model, examples = variant("duv")
    verifier, batch = verifier_of(model, games=10), collate(examples["train"][:2])  # 2 steps each
    end, columns, losses = batch.value[0].numel(), model.vocab.width, []
    torch.manual_seed(1)
    plans, log_pi = model.planner.sample(batch, model.encoder(batch))
    for b, plan in enumerate(ended(plans, end)):
        copies = [a - model.decoder.words for a in batch.actions[b, :, 0].tolist()]
        gold = [*dict.fromkeys(cell for cell in copies if cell >= 0), end]
        earned = returns(plan, gold, columns)
        losses.append(-sum(g * log_pi[b, t] for t, g in enumerate(earned)) / len(plan))
    for weight in (0.3, 0.3, 1 - 0.7 * 0.97):
        torch.manual_seed(1)
        slow = (1 - weight) * model(batch)["plan"] + weight * sum(losses) / 2
        assert_same(verifier(batch)["loss"], slow, model.planner.pointer.parameters())


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_the_extra_stages_stray_no_tensor_and_leave_the_writer_alone(precision, monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)  # its LSTM needs hardware bf16
    monkeypatch.setattr("d2t.devices.has_bf16", lambda device: True)
    model, examples = variant("duv", "small", precision=precision)
    before = {name: p.clone() for name, p in model.named_parameters()}
    batch = collate(examples["train"][:2])
    optimizer = make_optimizer(verifier := verifier_of(model), model.config)
    with torch.device("meta"):
        update(verifier.train(), batch, optimizer, model.config)
        assert 0 < verifier.eval()(batch)["loss"] <= 1 and model.encoder.comparer(batch)["loss"] > 0
    changed = [name for name, p in model.named_parameters() if not torch.equal(p, before[name])]
    parts = {".".join(name.split(".")[:2]) for name in changed}
    assert parts == {"encoder.planning", "planner.pointer", "planner.end"}


# ---- The commands

SHORT = "--data games.json --width 8 --max-steps 2 --max-length 6 --comparer-steps 2".split()


@pytest.fixture
def games(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("d2t.table_facts.FEWEST_STEPS", 2)
    (tmp_path / "games.json").write_text(json.dumps(toy_games(20)))
    (tmp_path / "one.json").write_text(json.dumps(toy_games(1, seed=5)[0]))
    return tmp_path


@pytest.mark.parametrize("name", ["ent", "hetd", "du", "duv"])
def test_it_trains_resumes_scores_and_writes_of_a_lone_game(games, name):
    script("train_table.py", "--model", name, *SHORT, "--out", "run")
    script("train_table.py", "--resume", "--out", "run", "--max-steps", 3)
    done = script("eval.py", "score", "--run", "run", "--json", "--output", "again.txt")
    assert "cs_f1" in json.loads(done.stdout)
    assert (games / "again.txt").read_text() == (games / "run" / "valid.txt").read_text()
    script("eval.py", "explain", "--run", "run", "--output", "page.html")
    (games / "games.json").unlink()
    assert "points" in script("eval.py", "generate", "--run", "run", "--input", "one.json").stdout


def test_the_tables_that_each_command_lets_hetd_read(games, monkeypatch):
    script("train_table.py", "--model", "hetd", *SHORT, "--out", "run")
    read = []

    def write(model, games, precision):
        read.append(sum(map(len, model.vocab.past.values())))
        return table_writing.write(model, games, precision)

    monkeypatch.setattr("d2t.table_task.write", write)
    lone = "generate --raw --input one.json"
    for command in ("score --split test", lone, f"{lone} --data games.json"):
        script("eval.py", *command.split(), "--run", "run")
    rows = [2 + len(game["box_score"]["PTS"]) for game in [*toy_games(1, seed=5), *toy_games(20)]]
    assert read[1] == rows[0] and read[2] == read[0] + read[1] and 0 < read[0] < sum(rows[1:])


def test_duv_goes_on_from_du_and_a_stop_in_its_last_stage_changes_nothing(games, monkeypatch):
    def weights(name):
        return load_model(Run(games / name)).state_dict()

    for name in ("du", "duv"):
        script("train_table.py", "--model", name, *SHORT, "--out", name)
    du, duv = weights("du"), weights("duv")
    assert torch.equal(du["decoder.switch.weight"], duv["decoder.switch.weight"])
    assert not torch.equal(du["planner.end"], duv["planner.end"])

    def stopping(model, *rest):
        if isinstance(model, Verifier) and model.updates == 1:
            raise KeyboardInterrupt
        return update(model, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(training, "update", stopping)
        patch.setattr(training, "SAVE_EVERY", -1)
        script("train_table.py", "--model", "duv", *SHORT, "--out", "cut", status=130)
    said = script("eval.py", "generate", "--run", "cut", "--input", "one.json", status=2).stderr
    assert "--resume" in said
    script("train_table.py", "--resume", "--out", "cut")
    torch.testing.assert_close(weights("cut"), duv, rtol=0, atol=0)
