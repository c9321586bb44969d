"""Attention, the GatedGAT, the stepped LSTM and the pointer network, each against loops."""

import math

import loops
import pytest
import torch
import torch.nn.functional as F
from conftest import assert_same
from torch import nn

from d2t.attention import AdditiveScore, attend, masked_softmax
from d2t.gat import GatedGAT
from d2t.kernels import fast_loop, linear, linear_cross_entropy, lstm_step, matmul
from d2t.pointer import PointerNetwork


def test_masked_softmax_by_hand():
    scores = torch.tensor([[0.0, math.log(3), 50.0], [1.0, 2.0, 3.0]])
    mask = torch.tensor([[True, True, False], [False, False, False]])
    expected = torch.tensor([[0.25, 0.75, 0.0], [0.0, 0.0, 0.0]])
    torch.testing.assert_close(masked_softmax(scores, mask), expected)


def test_additive_score():
    score = AdditiveScore(3, 5, 7)
    queries, keys = torch.randn(2, 3, requires_grad=True), torch.randn(4, 5, requires_grad=True)
    slow = torch.stack([torch.stack([loops.additive(score, q, k) for k in keys]) for q in queries])
    assert_same(score(queries, keys), slow, [queries, keys, *score.parameters()])


@pytest.mark.parametrize("dropout", [0, 1e-30], ids=["kernel", "formula"])
@pytest.mark.parametrize(("queries", "causal"), [(3, False), (1, True), (3, True), (5, True)])
def test_attend(dropout, queries, causal):
    q, k, v = (torch.randn(n, 7, requires_grad=True) for n in (queries, 5, 5))
    mask, slow = torch.rand(queries, 5) < 0.6, []
    mask[0] = False  # a query with nothing to see gets zeros
    for i in range(queries):
        seen = [j for j in range(5) if (j <= 5 - queries + i if causal else mask[i, j])]
        weights = loops.softmax([q[i] @ k[j] / math.sqrt(7) for j in seen])
        slow.append(torch.zeros(7) + loops.average(weights, [v[j] for j in seen]))
    fast = attend(q, k, v, None if causal else mask, causal, dropout)
    assert_same(fast, torch.stack(slow), [q, k, v])


def test_gated_gat_eq_7_to_10():
    layer, nodes = GatedGAT(6, heads=2), torch.randn(1, 5, 6, requires_grad=True)
    neighbours = {0: [1, 2], 1: [0], 2: [0, 1, 3], 3: [1], 4: []}  # directed; node 4 is alone
    edges = torch.tensor([[[j in neighbours[i] for j in range(5)] for i in range(5)]])

    e, attention, slow = nodes[0], layer.attention, []
    for i in range(5):
        heads = []
        for head in (slice(0, 3), slice(3, 6)):
            query = attention.query(e[i])[head]
            scores = [query @ attention.key(e[j])[head] / math.sqrt(3) for j in neighbours[i]]
            values = [attention.value(e[j])[head] for j in neighbours[i]]
            heads.append(torch.zeros(3) + loops.average(loops.softmax(scores), values))  # eq. 7
        heard = F.elu(torch.cat(heads))  # eq. 9
        gate = torch.sigmoid(layer.gate(torch.cat([e[i], heard])))  # eq. 10
        slow.append(gate * e[i] + (1 - gate) * heard)  # eq. 8
    assert_same(layer(nodes, edges)[0], torch.stack(slow), [nodes, *layer.parameters()])


def test_lstm_step_matches_pytorch():
    lstm, x = nn.LSTM(3, 5, batch_first=True), torch.randn(2, 4, 3, requires_grad=True)
    h, c, outputs = torch.zeros(2, 5), torch.zeros(2, 5), []
    for t in range(4):
        h, c = lstm_step(lstm, x[:, t], h, c)
        outputs.append(h)
    assert_same(torch.stack(outputs, dim=1), lstm(x)[0], [x, *lstm.parameters()])


@pytest.mark.parametrize("shape", [(3, 3), (2, 3, 3)])
def test_a_fast_loop_changes_nothing_even_on_a_second_backward_pass(shape):
    matrix, x = torch.randn(shape, requires_grad=True), torch.randn(2, 4, 3, requires_grad=True)
    fast, slow = x, x
    with fast_loop():
        for _ in range(3):
            fast = linear(matmul(fast, matrix).tanh(), matrix).tanh()
            slow = ((slow @ matrix).tanh() @ matrix.mT).tanh()
    torch.autograd.grad(fast.sum(), x, retain_graph=True)  # a pass that skips the matrix
    assert_same(fast, slow, [x, matrix])
    assert_same(fast, slow, [x, matrix])


@pytest.mark.parametrize("width", [3, 6])
def test_pointer_loss_eq_14_to_16(width):
    pointer, items = PointerNetwork(3, width), torch.randn(2, 5, 3, requires_grad=True)
    keys = torch.tensor([[4.0, 1.0, 9.0, 1.0, 2.0], [7.0, 0.0, 3.0, 0.0, 0.0]])  # with a tie
    mask = torch.tensor([[True] * 5, [True, False, True, False, False]])

    slow = []
    for r, key, real in zip(items, keys, mask, strict=True):
        left = sorted((i for i in range(5) if real[i]), key=lambda i: key[i].item())
        h, c = pointer.narrow(sum(r[i] for i in left) / len(left)), torch.zeros(width)
        previous, loss = pointer.start, 0
        while left:
            h, c = loops.lstm(pointer.lstm, previous, h, c)  # eq. 14
            p = loops.softmax([loops.additive(pointer.score, h, r[i]) for i in left])  # eq. 15
            loss -= sum(p[n] for n, i in enumerate(left) if key[i] == key[left[0]]).log()  # eq. 16
            previous = r[left.pop(0)]
        slow.append(loss)
    assert_same(pointer.loss(items, keys, mask), torch.stack(slow), [items, *pointer.parameters()])


def test_an_indifferent_pointer_loses_the_log_of_the_orderings():
    pointer, items, mask = PointerNetwork(3, 3), torch.randn(2, 4, 3), torch.ones(2, 4).bool()
    nn.init.zeros_(pointer.score.out.weight)
    keys = torch.tensor([[1.0, 2.0, 3.0, 4.0], [1.0, 1.0, 1.0, 2.0]])
    # One of 4! orders is right for the first set, and 3! of them for the second.
    assert pointer.loss(items, keys, mask).tolist() == pytest.approx([math.log(24), math.log(4)])


def test_a_pointer_learns_to_sort_unaided():
    embed, pointer = nn.Embedding(10, 16), PointerNetwork(16, 16)
    optimizer = torch.optim.Adam([*embed.parameters(), *pointer.parameters()], 0.02)
    mask = torch.ones(64, 5, dtype=torch.bool)
    for _ in range(80):
        keys = torch.randint(10, (64, 5))
        optimizer.zero_grad()
        pointer.loss(embed(keys), keys.float(), mask).mean().backward()
        optimizer.step()
    keys = torch.randint(10, (64, 5))
    order = pointer.predict(embed(keys), mask)
    assert (order.sort().values == torch.arange(5)).all()
    assert (keys.gather(1, order) == keys.sort().values).float().mean() > 0.95


def test_cross_entropy_in_pieces():
    layer, x, y = nn.Linear(3, 7), torch.randn(1100, 3), torch.randint(7, (1100,))
    slow = -layer(x).softmax(dim=-1)[range(1100), y].log()
    assert_same(linear_cross_entropy(x, layer.weight, layer.bias, y), slow, layer.parameters())
