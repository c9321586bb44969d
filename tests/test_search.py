"""Beam search against trying every text."""

import itertools
import math
from functools import partial
from types import SimpleNamespace
from typing import NamedTuple

import pytest
import torch

from d2t.report_extensions import Generator
from d2t.search import beam_search, forbid_early_end, forbid_specials, penalise_repeats, sample
from d2t.vocab import END, START

WORDS = [4, 5, 6]


class Memory(NamedTuple):
    table: torch.Tensor  # (B, V, V, V)  log p(next | the last two tokens)


class State(NamedTuple):
    before_last: torch.Tensor  # (B, K)  kept in the state, so that it must follow its beam


def step(memory, state, history):
    inputs, last = torch.arange(len(history))[:, None], history[..., -1]
    return memory.table[inputs, state.before_last, last], State(last)


def random_tables(size):
    scores = 2 * torch.randn(size, 7, 7, 7)
    scores[..., :END] = -math.inf
    return scores.log_softmax(dim=-1)


def search(tables, min_length, no_repeat=0, **options):
    rules = [partial(forbid_early_end, min_length=min_length)]
    rules += [partial(penalise_repeats, n=no_repeat)] if no_repeat else []
    start = State(torch.full((len(tables), 1), START))
    return beam_search(step, Memory(tables), start, rules=rules, **options)


def exhaustive(table, min_length, max_length, no_repeat):
    def score(text):
        grams = [text[i : i + no_repeat] for i in range(len(text) - no_repeat + 1)]
        if no_repeat and len(set(grams)) < len(grams):
            return -math.inf
        path = [START, START, *text, END]
        return sum(table[a][b][c] for a, b, c in zip(path, path[1:], path[2:], strict=False))

    lengths = range(min_length, max_length + 1)
    return list(max((t for n in lengths for t in itertools.product(WORDS, repeat=n)), key=score))


@pytest.mark.parametrize(("min_length", "no_repeat"), [(0, 0), (3, 0), (5, 0), (4, 2), (3, 1)])
def test_a_wide_enough_beam_finds_the_best_text(min_length, no_repeat):
    tables = random_tables(20)
    found = search(tables, beams=3**5, min_length=min_length, max_length=5, no_repeat=no_repeat)
    assert found == [exhaustive(table, min_length, 5, no_repeat) for table in tables.tolist()]


def test_a_narrow_beam_ignores_its_batch_mates():
    tables, options = random_tables(20), {"beams": 2, "min_length": 2, "max_length": 9}
    together = search(tables, **options)
    assert together == [search(table[None], **options)[0] for table in tables]
    assert len(set(map(len, together))) > 1  # so some finished while others went on


def test_a_text_with_nothing_left_to_say_ends_early():
    found = search(random_tables(1), beams=2, min_length=8, max_length=9, no_repeat=1)
    assert sorted(found[0]) == WORDS


def test_a_repeat_is_charged_for_each_earlier_use():
    log_probs = torch.zeros(1, 1, 7)
    penalise_repeats(log_probs, torch.tensor([[[4, 5, 4, 6, 4, 5, 4]]]), n=2, cost=0.5)
    assert log_probs.flatten().tolist() == [0, 0, 0, 0, 0, -1.0, -0.5]


def draw(probabilities, uniforms, *rules, **options):
    """Sample from a decoder that always gives these probabilities."""

    def step(memory, cache, history):
        return torch.tensor(probabilities).log().repeat(len(history), 1)

    return sample(step, Memory(uniforms), [], uniforms, rules=[forbid_specials, *rules], **options)


def test_sampling_follows_the_tempered_top_k_probabilities():
    uniforms = (torch.arange(100).unsqueeze(1) + 0.5) / 100
    texts = draw([0.3, 0, 0, 0, 0.4, 0.2, 0.1], uniforms, temperature=0.5, top_k=2)
    # Padding is never written. Squared, 0.4 and 0.2 stand as 4 to 1.
    assert (texts.count([4]), texts.count([5])) == (80, 20)


def test_a_sampled_text_cannot_loop():
    no_repeat = partial(penalise_repeats, n=3)
    for text in draw([0, 0, 0, 1e-9, 0.9, 0.09, 0.01], torch.rand(5, 200), no_repeat):
        grams = list(zip(text, text[1:], text[2:], strict=False))
        assert 5 < len(grams) == len(set(grams)) <= 27


def test_a_phrase_cost_stops_stutters():
    def greedy(cost):
        generator = SimpleNamespace(config=SimpleNamespace(phrase_cost=cost))
        rule = partial(Generator.vary_phrasing, generator)
        return draw([0, 0, 0, 0, 0.8, 0.15, 0.05], torch.zeros(1, 4), rule)

    assert (greedy(0), greedy(0.25)) == ([[4, 4, 4, 4]], [[4, 5, 4, 5]])
