"""The papers' building blocks in their slowest, plainest form: one vector at a time."""

import torch


def softmax(scores):
    exps = [score.exp() for score in scores]
    return [e / sum(exps) for e in exps]


def additive(score, query, key):
    """W2 tanh(W1 [query; key]), with W1 in one piece as the paper prints it."""
    w1 = torch.cat([score.query.weight, score.key.weight], dim=1)
    return score.out.weight[0] @ torch.tanh(w1 @ torch.cat([query, key]))


def average(weights, vectors):
    return sum(weight * vector for weight, vector in zip(weights, vectors, strict=True))


def lstm(module, x, h, c):
    """One step, by PyTorch's own LSTM."""
    _, (h, c) = module(x[None], (h[None], c[None]))
    return h[0], c[0]
