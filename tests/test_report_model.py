"""DeVTI as a whole: eq. 8 and 11, writing, and the properties of the model."""

import math
from dataclasses import replace
from functools import cache

import loops
import pytest
import torch
from conftest import assert_same
from torch import distributions, nn

from d2t.batching import collate, pad
from d2t.config import REPORT_PAPER as PAPER
from d2t.config import REPORT_PRESETS as PRESETS
from d2t.config import REPORT_SMALL as SMALL
from d2t.devti_data import co_occurrence_graph, commonest_labels
from d2t.report_baselines import LSTMDecoder, build_model
from d2t.report_data import Library, Pair, Pairs, bracketed, open_pairs, prepare
from d2t.report_labels import load_labeller
from d2t.report_task import borrowed_share, latent_scores
from d2t.report_writing import Writer, warn_of_foreign
from d2t.training import learning_rate, make_optimizer, update
from d2t.vae import Gaussian

TOY = "toy-reports"
NARROW = {"width": 12, "heads": 2, "layers": 2, "latent_vectors": 3, "latent_size": 5, "topics": 7}
NARROW |= {"dropout": 0.0, "max_length": 15, "precision": "fp32"}
CONFIGS = {"paper": replace(PAPER, **NARROW), "small": replace(SMALL, **NARROW, neighbours=4)}
BASELINES = "seq seqa pointernet cvae cvae-kd trans t-cvae vti".split()
CONFIGS |= {
    name: replace(CONFIGS["small"].for_model(name), model=name, latent_size=5) for name in BASELINES
}
CONFIGS["phrases"] = replace(CONFIGS["small"], context=2, labels="S-ER", topics=20)
all_variants = pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)


@cache
def few_pairs():
    return Pairs(TOY, {split: pairs[:20] for split, pairs in open_pairs(TOY).splits.items()})


def build(config):
    """An untrained model's writer, and the validation examples."""
    labeller = load_labeller(few_pairs(), config, None, torch.device("cpu"))
    vocab, examples = prepare(few_pairs(), config, labeller, None)
    torch.manual_seed(0)
    model = build_model(vocab).eval()
    return Writer(config, model, Library(few_pairs()["train"]), None), examples["valid"]


def test_the_paper_preset_is_the_papers_setting():
    given = PAPER.width, PAPER.heads, PAPER.learning_rate, PAPER.batch_size, PAPER.min_count
    assert given == (512, 8, 1e-5, 16, 5) and (PAPER.labels, PAPER.vocab_size) == ("S-ER", 16052)
    assert {learning_rate(PAPER, progress, 9) for progress in (0, 0.5, 1)} == {1e-5}
    assert PAPER.bert == "google-bert/bert-base-chinese"
    extensions = "news_layers neighbours countdown pre_norm rotary tie_embeddings latent_input"
    assert not any(getattr(PAPER, name) for name in [*extensions.split(), "share_batch"])


def test_loss_eq_8_and_11():
    config = replace(CONFIGS["paper"], beta2=2.0, beta3=3.0, beta4=5.0, bce_weight=7.0)
    writer, examples = build(config)
    model, pair = writer.model, collate(examples[:1])
    generator = model.generator
    q_x, q_y, q_l = model.prior(pair), model.posterior(pair), model.label_posterior(pair.topics)

    def kl(q, p):
        normals = [distributions.Normal(g.mean, (g.log_variance / 2).exp()) for g in (q, p)]
        return distributions.kl_divergence(*normals).sum()

    def cross_entropy(z):  # a token at a time, from z and the tokens before it
        total = 0
        for t in range(1, pair.report.shape[1]):
            x = generator.embedding(pair.report[:, :t])
            state = generator.decoder(x, torch.ones(1, 3).bool(), generator.from_latent(z))[0, -1]
            total -= generator.project(state).softmax(0)[pair.report[0, t]].log()
        return total

    def classify(z):  # eq. 11
        _, first, _, second = model.classifier
        return torch.sigmoid(second(first(z.flatten()).clamp(min=0)))

    p_x, p_y, bce = classify(q_x.mean), classify(q_y.mean), 0
    k2 = (p_y * (p_y / p_x).log() + (1 - p_y) * ((1 - p_y) / (1 - p_x)).log()).sum()
    for i, share in enumerate(model.vocab.frequencies):
        weight = math.sqrt(max(1, (1 - share) / share))
        for p in (p_x[i], p_y[i]):
            bce -= weight * p.log() if pair.topics[0, i] else (1 - p).log()
    text = (cross_entropy(q_x.mean) + cross_entropy(q_y.mean)) / 2
    slow = text + 2 * k2 + 3 * kl(q_y, q_x) + 5 * kl(q_x, q_l) + 7 * bce
    assert_same(model(pair)["loss"], slow, model.parameters())


def test_with_k3_alone_the_loss_is_eq_4():
    writer, examples = build(replace(CONFIGS["paper"], beta2=0, beta3=1, beta4=0, bce_weight=0))
    model, pair = writer.model, collate(examples[:1])
    q_x, q_y = model.prior(pair), model.posterior(pair)
    normals = [distributions.Normal(g.mean, (g.log_variance / 2).exp()) for g in (q_y, q_x)]
    both = sum(model.cross_entropy(pair, q.mean)[0] for q in (q_x, q_y))
    bound = both / 2 + distributions.kl_divergence(*normals).sum()
    assert_same(model(pair)["loss"], bound, model.parameters())


def test_an_indifferent_model_by_hand():
    writer, examples = build(CONFIGS["paper"])
    for parameter in writer.model.parameters():
        nn.init.zeros_(parameter)
    pair = replace(examples[0], topics=torch.zeros(7, dtype=torch.bool))
    terms = {name: term.item() for name, term in writer.model(collate([pair])).items()}
    text, bce = (len(pair.report) - 1) * math.log(len(writer.model.vocab.tokens)), 14 * math.log(2)
    expected = {"loss": text + bce, "text": text, "reconstruction": text, "bce": bce}
    assert terms == pytest.approx(expected | {"k2": 0, "k3": 0, "k4": 0})
    assert latent_scores(writer, few_pairs()["valid"]) == pytest.approx(
        {"kl": 0, "active_units": 0, "prior_shuffle_cost": 0, "posterior_shuffle_cost": 0}
    )


@all_variants
def test_writing_gives_the_training_probabilities(config):
    writer, examples = build(config)
    model, pair, item = writer.model, collate(examples[:1]), few_pairs()["valid"][0]
    generator, z = model.generator, torch.randn(1, *config.latent_shape)
    if config.borrows_phrases:
        pair.sources = writer.library.sources(item.news, model.vocab.tokens, 4, item.report)[None]
    z = z if z.numel() else None
    memory = (
        generator.start(z) if config.is_the_papers() else generator.start_from(model.read(pair), z)
    )
    cache, loss = generator.new_cache(memory, 99), 0
    for t in range(1, pair.report.shape[1]):
        with torch.no_grad():
            log_probs = generator.predict(memory, cache, pair.report[:, :t])[0]
        assert log_probs.exp().sum().item() == pytest.approx(1, abs=1e-4)
        loss -= log_probs[pair.report[0, t]].item()
    # The training counts are kept in bf16.
    assert model.cross_entropy(pair, z).item() == pytest.approx(loss, rel=2e-3)


@all_variants
def test_padding_and_batch_mates_change_nothing(config):
    writer, examples = build(config)
    model, pairs = writer.model, examples[:4]
    assert len({len(pair.report) for pair in pairs}) > 1 < len({len(pair.news) for pair in pairs})
    alone = [model(collate([pair])) for pair in pairs]
    for name, term in model(collate(pairs)).items():
        assert_same(term, sum(terms[name] for terms in alone) / 4, model.parameters())

    model.generator.project.bias.data[3] = 3  # END is likely, so the texts end at different steps
    news = [pair.news for pair in few_pairs()["valid"][:6]]
    assert writer.write(news) == [writer.write([item])[0] for item in news]
    assert len(set(writer.write(news[:1] * 4))) > 1


@all_variants
def test_every_weight_learns_and_no_tensor_strays(config):
    writer, examples = build(config)
    news, model = [few_pairs()["valid"][0].news], writer.model
    expected, optimizer = writer.write(news), make_optimizer(model, config)
    with torch.device("meta"):
        assert writer.write(news) == expected
        update(model.train(), collate(examples[:4]), optimizer, config)
    assert [name for name, p in model.named_parameters() if not p.grad.any()] == []


def test_the_papers_generator_cannot_see_the_news():
    writer, examples = build(CONFIGS["paper"])
    pair, z = collate(examples[:1]), torch.randn(1, 3, 5)
    other = replace(pair, news=pad([examples[1].news]))
    assert writer.model.cross_entropy(pair, z) == writer.model.cross_entropy(other, z)


@pytest.mark.parametrize("preset", ["paper", "paper-tiny"])
def test_the_paper_presets_run_nothing_but_the_papers_files(preset):
    model = build(replace(PRESETS[preset], **NARROW))[0].model
    rooms = {type(module).__module__ for module in model.modules()}
    ours = {room.removeprefix("d2t.") for room in rooms if room.startswith("d2t.")}
    assert ours == {*"devti_model devti_generator attention gat kernels transformer vae".split()}


def test_the_label_posterior_as_loops():
    model = build(CONFIGS["paper"])[0].model
    module, edges = model.label_posterior, model.vocab.edges
    e, attention, mixed = module.topics, module.gat.attention, []
    for i in range(7):  # a graph attention layer, over the topics joined to i in either direction
        joined, heads = [j for j in range(7) if j in edges[i] or i in edges[j]], []
        for head in (slice(0, 6), slice(6, 12)):
            scores = [
                attention.query(e[i])[head] @ attention.key(e[j])[head] / 6**0.5 for j in joined
            ]
            values = [attention.value(e[j])[head] for j in joined]
            heads.append(torch.zeros(6) + loops.average(loops.softmax(scores), values))
        message = nn.functional.elu(torch.cat(heads))
        gate = module.gat.gate(torch.cat([e[i], message])).sigmoid()
        mixed.append(gate * e[i] + (1 - gate) * message)

    for topics in ([1, 4, 5], []):  # each vector of z pools the pair's own topics, and no others
        items, slow = [mixed[i] for i in topics] + [module.nothing[0]], []
        for query in module.encoder.queries:
            weights = loops.softmax([query @ item / 12**0.5 for item in items])
            mean, raw = module.encoder.mlp(loops.average(weights, items)).chunk(2)
            slow.append(torch.cat([mean, 8 * torch.tanh(raw / 8)]))
        fast = module(torch.tensor([[i in topics for i in range(7)]]))
        assert_same(torch.cat(fast, dim=-1)[0], torch.stack(slow), module.parameters())


@pytest.mark.parametrize("name", ["paper", "small"])
def test_training_samples_both_latents_and_validation_takes_their_means(name):
    writer, examples = build(CONFIGS[name])
    model, pairs, seen = writer.model, collate(examples[:1] * 400), []
    model.classifier.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    pairs.report, pairs.phrases = pairs.report[:, :4], pairs.phrases[:, :4]
    for training in (True, False):
        model.train(training)(pairs)
    gaussians = model.prior(pairs), model.posterior(pairs)
    noises = []
    for q, drawn, validated in zip(gaussians, seen[:2], seen[2:], strict=True):
        noises.append(((drawn - q.mean) / q.log_variance.exp().sqrt()).flatten().detach())
        torch.testing.assert_close(validated, q.mean)
    # Two independent standard normals.
    torch.testing.assert_close(torch.stack(noises).cov(), torch.eye(2), atol=0.08, rtol=0)


def test_a_report_is_written_from_a_draw_of_the_prior_eq_2(monkeypatch):
    writer, examples = build(CONFIGS["paper"])
    model, pair, seen = writer.model, collate(examples[:1]), []
    prior = Gaussian(torch.full((1, 3, 5), 2.0), torch.full((1, 3, 5), 9.0).log())
    monkeypatch.setattr(model, "prior", lambda batch: prior)
    model.generator.from_latent.register_forward_pre_hook(lambda _, z: seen.extend(z))
    model.generate(pair, torch.full((1, 3, 5), -1.0), torch.rand(1, 4))
    torch.testing.assert_close(seen, [torch.full((1, 3, 5), 2.0 - 3.0)])


def test_a_model_without_a_latent_by_hand_eq_1():
    writer, examples = build(CONFIGS["seq"])
    for parameter in writer.model.parameters():
        nn.init.zeros_(parameter)
    text = (len(examples[0].report) - 1) * math.log(len(writer.model.vocab.tokens))
    assert writer.model(collate(examples[:1]))["loss"].item() == pytest.approx(text)


@pytest.mark.parametrize("name", ["cvae", "t-cvae", "vti"])
def test_the_single_latent_bound_eq_2_and_3(name):
    writer, examples = build(replace(CONFIGS[name], beta3=2.0))
    model, pair = writer.model, collate(examples[:1])
    p, q = model.prior(pair), model.posterior(pair)
    normals = [distributions.Normal(g.mean, (g.log_variance / 2).exp()) for g in (q, p)]
    bound = model.cross_entropy(pair, q.mean)[0] + 2 * distributions.kl_divergence(*normals).sum()
    assert_same(model(pair)["loss"], bound, model.parameters())


def test_cvae_kd_as_loops():
    writer, examples = build(replace(CONFIGS["cvae-kd"], beta3=2.0))
    model, pair = writer.model, collate(examples[:1])
    q, p, words = model.prior(pair), model.posterior(pair), pair.report[0, 1:]
    normals = [distributions.Normal(g.mean, (g.log_variance / 2).exp()) for g in (q, p)]
    loss = 2 * distributions.kl_divergence(*normals).sum()
    gaps = torch.arange(len(words)) % 7 == 0
    teacher = iter(model.teacher(pair.news, words[None], gaps[None]))
    memory = model.generator.start_from(model.read(pair), p.mean)
    assert memory.vectors.shape[1] == 3  # z, and nothing of the news
    for t, word in enumerate(words):
        state = model.generator(pair.report[:, : t + 1], memory)[0, -1]
        student = model.generator.project(state).log_softmax(0)
        if gaps[t]:
            taught = next(teacher)
            fixed = taught.detach()
            loss += (-student[word] + (fixed.exp() * (fixed - student)).sum()) / 2 - taught[word]
        else:
            loss -= student[word]
    assert_same(model(pair)["loss"], loss, model.parameters())


def test_the_teacher_cannot_see_what_is_in_a_gap():
    writer, examples = build(CONFIGS["cvae-kd"])
    pair, teacher = collate(examples[:1]), writer.model.teacher
    gaps = torch.arange(pair.report.shape[1])[None] == 3
    guess = teacher(pair.news, pair.report, gaps)
    assert torch.equal(guess, teacher(pair.news, pair.report + gaps, gaps))
    assert not torch.equal(guess, teacher(pair.news, pair.report + gaps.roll(1), gaps))


def test_each_of_vtis_latents_sees_its_own_sentence():
    writer, examples = build(CONFIGS["vti"])
    model = writer.model
    means = []
    for report in ("Profit rose. We buy.", "Profit rose. We sell it all."):
        pair = collate([replace(examples[0], report=bracketed(model.vocab.tokens, report))])
        means.append(model.posterior(pair).mean[0])
    same = torch.isclose(*means, atol=1e-6).all(dim=-1)
    assert same.tolist() == [True, False] + [True] * 22
    decimal = bracketed(model.vocab.tokens, "It rose 1.5%. Buy")
    assert model.generator.sentence_after(decimal[None])[0, -1] == 1
    assert torch.equal(means[0][3:], model.prior(pair).mean[0, 3:])


@pytest.mark.parametrize("attention", [False, True])
def test_the_lstm_decoder_as_loops(attention):
    decoder, x, memory = LSTMDecoder(6, 1, 0.0, attention), torch.randn(4, 6), torch.randn(5, 6)
    (h, c), slow = decoder.bridge(memory[:3].mean(dim=0)).chunk(2), []
    for word in x:
        h, c = loops.lstm(decoder.lstm, word, h, c)
        seen = [h]
        if attention:
            alpha = loops.softmax([decoder.query(h) @ m / math.sqrt(6) for m in memory[:3]])
            seen.append(loops.average(alpha, memory[:3]))
        slow.append(decoder.norm(word + decoder.output(torch.cat(seen))))
    fast = decoder(x[None], torch.arange(5)[None] < 3, memory[None])
    assert_same(fast[0], torch.stack(slow), decoder.parameters())


def test_only_pointernet_of_the_lstms_copies():
    copies = [name for name in BASELINES[:4] if build(CONFIGS[name])[0].model.generator.copy_query]
    assert copies == ["pointernet"] and not PAPER.for_model("trans").copy


def test_the_commonest_labels_are_the_topics():
    assert commonest_labels([{"b", "c"}, {"c", "a"}, {"d", "c", "b"}], 3) == ["c", "b", "a"]


def test_topics_that_occur_together_are_joined():
    has = torch.tensor([[1, 1, 0, 0], [1, 1, 1, 0], [0, 0, 0, 1]]).bool()
    assert [sorted(others) for others in co_occurrence_graph(has)] == [[1, 2], [0, 2], [0, 1], []]


def test_a_training_pair_cannot_borrow_from_its_own_report():
    tokens = build(CONFIGS["small"])[0].model.vocab.tokens
    library = Library([Pair("abc", "x"), Pair("abcd", "y"), Pair("abc", "x"), Pair("pq", "z")])
    assert tokens.decode(library.sources("abc", tokens, 1)[0].long().tolist()) == "abcx"
    assert tokens.decode(library.sources("abc", tokens, 1, "x")[0].long().tolist()) == "abcy"


def test_borrowed_share_by_hand():
    clause = "abcdefghijklmnopqrstuvwxy"
    library = Library([Pair("near", clause), Pair("far", "0123456789" * 3)])
    report = clause + "0123456789" * 2 + clause[:5]
    assert borrowed_share([report], [Pair("near", "")], library, 1) == 50


@pytest.mark.parametrize(
    ("learned", "news", "script"),
    [
        ("profit rose", "公司净利润增长", "Chinese"),
        ("profit rose", "Прибыль выросла на 5%", "Cyrillic"),
        ("公司净利润增长" * 9 + "EPS", "Profit rose at 美的", "Latin"),
        ("公司净利润增长", "純利益が大きく伸びました", "Hiragana"),
        ("公司净利润增长", "公司发布iPhone Pro新品", None),
        ("profit rose", "Société Générale (兴业) said profit rose", None),
    ],
)
def test_news_in_an_unseen_script_gets_a_warning(caplog, learned, news, script):
    warn_of_foreign(["", news], learned)
    assert f"news 2 is in {script} script" in caplog.text if script else not caplog.text


def test_writing_gives_that_warning(caplog):
    build(CONFIGS["paper"])[0].write(["公司净利润增长"])
    assert "news 1 is in Chinese script" in caplog.text
