"""The parts under DeVTI, each against hand arithmetic, loops, enumeration or PyTorch's own."""

import itertools
import math
import random

import pytest
import torch
from conftest import assert_same
from torch import distributions, nn

from d2t.crf import CRF
from d2t.kernels import Linear, causal_attention, fast_loop
from d2t.report_data import Continuations, Index, phrase_counts, word_counts
from d2t.transformer import Transformer, angles, rotate, sinusoids
from d2t.vae import Gaussian, GaussianEncoder, active_units, bernoulli_kl, gaussian_kl
from d2t.vocab import Subwords

CPU = torch.device("cpu")


def test_reparameterisation_by_hand():
    q = Gaussian(torch.tensor([1.0, -2.0]), torch.tensor([4.0, 9.0]).log())
    assert q.sample(torch.tensor([0.5, -1.0])).tolist() == pytest.approx([2, -5])
    many = Gaussian(*(x.expand(20_000, 2) for x in q)).sample()
    assert many.std(dim=0).tolist() == pytest.approx([2, 3], rel=0.03)


def test_the_kls_match_pytorchs():
    parts = [torch.randn(3, 5, requires_grad=True) for _ in range(4)]
    q, p = Gaussian(*parts[:2]), Gaussian(*parts[2:])
    normals = [distributions.Normal(g.mean, g.log_variance.exp().sqrt()) for g in (q, p)]
    assert_same(gaussian_kl(q, p), distributions.kl_divergence(*normals), parts)
    coins = [distributions.Bernoulli(logits=logits) for logits in parts[:2]]
    assert_same(bernoulli_kl(*parts[:2]), distributions.kl_divergence(*coins), parts[:2])
    assert bernoulli_kl(torch.tensor(200.0), torch.tensor(-200.0)) == 200


def test_a_log_variance_cannot_overflow():
    encoder = GaussianEncoder(6, vectors=2, size=3)
    encoder.mlp[-1].bias.data += 1e4
    q = encoder(torch.randn(4, 5, 6), torch.ones(4, 5, dtype=torch.bool))
    assert q.mean.shape == (4, 2, 3) and q.sample().isfinite().all()
    assert active_units(torch.tensor([[0.0, 5, 1], [0.1, 5, -1]])) == 1


def test_the_crf_against_enumeration():
    crf, emissions = CRF(3), torch.randn(6, 4, 3, requires_grad=True)
    for parameter in crf.parameters():
        nn.init.normal_(parameter)
    lengths, tags = [4, 2, 1, 3, 4, 2], torch.randint(3, (6, 4))
    mask = torch.arange(4) < torch.tensor(lengths)[:, None]

    def score(b, path):
        total = crf.start[path[0]] + crf.end[path[-1]]
        total = total + sum(emissions[b, t, tag] for t, tag in enumerate(path))
        return total + sum(crf.transition[move] for move in itertools.pairwise(path))

    slow, found = [], crf.viterbi(emissions, mask).tolist()
    for b, n in enumerate(lengths):
        scores = {path: score(b, path) for path in itertools.product(range(3), repeat=n)}
        total = sum(s.exp() for s in scores.values())
        slow.append((scores[tuple(tags[b, :n].tolist())].exp() / total).log())
        assert tuple(found[b][:n]) == max(scores, key=lambda path: scores[path].item())
    fast = crf.log_likelihood(emissions, mask, tags)
    assert_same(fast, torch.stack(slow), [emissions, *crf.parameters()])


@pytest.mark.parametrize("pre_norm", [False, True])
def test_a_decoder_layer_matches_pytorchs_eq_9_and_10(pre_norm):
    ours = Transformer(8, 2, 1, decoder=True, pre_norm=pre_norm)
    theirs = nn.TransformerDecoderLayer(8, 2, 32, 0, "gelu", batch_first=True, norm_first=pre_norm)
    layer = ours.layers[0]
    theirs.linear1, theirs.linear2 = layer.expand, layer.contract
    for torchs, own, out in [
        (theirs.self_attn, layer.attention, layer.attention_out),
        (theirs.multihead_attn, layer.cross, layer.cross_out),
    ]:
        torchs.in_proj_weight.data = torch.cat([own.query.weight, own.key.weight, own.value.weight])
        torchs.in_proj_bias.data = torch.cat([own.query.bias, torch.randn(8), own.value.bias])
        torchs.out_proj = out

    x, z = torch.randn(3, 5, 8, requires_grad=True), torch.randn(3, 4, 8, requires_grad=True)
    mask, future = torch.arange(4) < torch.tensor([[4], [2], [1]]), torch.ones(5, 5).triu(1).bool()
    slow = theirs(x + sinusoids(0, 5, 8, CPU), z, future, memory_key_padding_mask=~mask)
    assert_same(ours(x, mask, z), ours.norm(slow), [x, z])


def test_positions_by_hand():
    expected = [math.sin(2), math.cos(2), math.sin(0.02), math.cos(0.02)]
    assert sinusoids(2, 1, 4, CPU)[0].tolist() == pytest.approx(expected)
    # The same query and key at every position: rotated, their product depends on the gap alone.
    phases = (1j * angles(0, 6, 4, CPU)).exp()
    query, key = (rotate(torch.randn(4).repeat(6, 1), phases) for _ in range(2))
    scores = query @ key.T
    torch.testing.assert_close(scores[1:, 1:], scores[:-1, :-1])
    assert scores[0].std() > 0.01


@pytest.mark.parametrize("positions", ["sinusoid", "rotary"])
def test_the_cache_changes_nothing(positions):
    decoder = Transformer(8, 2, 3, decoder=True, positions=positions)
    x, z, mask = torch.randn(3, 5, 8), torch.randn(3, 4, 8), torch.ones(3, 4, dtype=torch.bool)
    cache = decoder.new_cache(7)
    steps = [decoder(x[:, t : t + 1], mask, z, cache) for t in range(5)]
    torch.testing.assert_close(torch.cat(steps, dim=1), decoder(x, mask, z))


def test_subwords_join_what_is_common_and_round_trip_anything():
    corpus = ["净利润增长12.5%，net profit rose。", "净利润下降，net profit fell."] * 5
    subwords = Subwords.learn(corpus, size=400, min_count=6)
    assert [subwords.spell(i) for i in subwords.encode("净利润 profit")] == ["净利润", " profit"]
    assert len(Subwords.learn(corpus, size=285, min_count=6)) <= 285
    rng, alphabet = random.Random(0), [*"净利润增长，net 0.%\n\t_鑫é😀", "<end>", "<byte 7>"]
    for _ in range(200):
        text = "".join(rng.choices(alphabet, k=rng.randint(0, 30)))
        assert subwords.decode(subwords.encode(text)) == text


def test_retrieval_by_hand():
    # "ab" is in every text and counts for nothing; "bc" is in two of three, "cd" in one.
    bc, cd = math.log(3 / 2), math.log(3)
    index = Index(["abc", "ab cd", "abx"])
    assert index.similarities("abc").tolist() == pytest.approx([1, bc / math.hypot(bc, cd), 0])
    assert index.similarities("zz").tolist() == [0, 0, 0]


def test_phrase_models_against_counting():
    tokens, group, weight = torch.randint(4, 7, (60,)), torch.randint(2, (60,)), torch.rand(60)
    tokens[-1] = 3  # sources end with END, which nothing follows
    sources, text = torch.stack([tokens, group, weight]), torch.randint(4, 7, (9,))

    def count(phrase, g):
        ends = range(len(phrase) - 1, 60)
        hits = (j for j in ends if tokens[j - len(phrase) + 1 : j + 1].tolist() == phrase)
        return sum(weight[j].item() for j in hits if group[j] == g)

    def followed(phrase, g, word=None):
        """The weight of the tokens that follow the phrase, by their own group."""
        return sum(count([*phrase, w], g) for w in ([word] if word else range(3, 7)))

    counts, growing = phrase_counts(text, sources, 2, 3), Continuations(sources[None], 2, 3)
    for t in range(9):
        totals, trust = growing.advance(text[t : t + 1]), torch.rand(1, 2, 3)
        fast, slow = torch.zeros(1, 7), torch.zeros(1, 7)
        growing.add_to(fast, trust / totals.clamp(min=1e-30))
        for g, n in itertools.product(range(2), range(1, min(t + 1, 4) + 1)):
            phrase = text[t - n + 1 : t + 1].tolist()
            assert counts[t, g, n - 1].item() == pytest.approx(count(phrase, g))
            for word in range(3, 7) if n < 4 and followed(phrase, g) else ():
                slow[0, word] += (
                    trust[0, g, n - 1] * followed(phrase, g, word) / followed(phrase, g)
                )
        torch.testing.assert_close(fast, slow)
    assert word_counts(sources, 2, 7)[5, 1] == round(16 * math.log1p(100 * count([5], 1)))


@pytest.mark.parametrize("length", [2, 3, 7])
def test_causal_attention_in_blocks_is_the_plain_one(length):
    q, k, v = (torch.randn(2, 3, length, 5, requires_grad=True) for _ in range(3))
    plain = nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
    assert_same(causal_attention(q, k, v, block=3), plain, [q, k, v])


@pytest.mark.parametrize("bias", [False, True])
def test_a_large_layer_gives_the_same_inside_a_search(bias):
    layer, x = Linear(512, 520, bias), torch.randn(3, 1, 512)
    expected = nn.functional.linear(x, layer.weight, layer.bias)
    with torch.no_grad(), fast_loop(large=64):
        torch.testing.assert_close(layer(x), expected)
