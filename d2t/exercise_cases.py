"""The situations in which an answer is tried: one function for each exercise.

No expected value is written here. Each situation runs twice from one seed, with the real source
and with the student's, and tests/ checks the real source against the papers. They go from plain
to awkward, so the first that fails says what was overlooked. Axes all differ in size.
"""

import random
from collections.abc import Callable, Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from d2t import (
    attention,
    bleu,
    cider,
    crf,
    devti_model,
    dld,
    gat,
    li_decoder,
    li_encoder,
    pointer,
    rouge,
    search,
    table_facts,
    vae,
)  # fmt: skip
from d2t.devti_config import DeVTIConfig
from d2t.li_config import LiConfig
from d2t.prose import Sample
from d2t.table_games import Entity, Game
from d2t.vocab import END

Results = dict[str, Any]
Situations = Iterator[tuple[str, Callable[[], Any]]]
CONFIG = LiConfig(width=6, score_width=7)


def noise(*shape: int) -> Tensor:
    return torch.randn(*shape).requires_grad_()


def graded(result: Tensor, *inputs: Tensor | nn.Module) -> Results:
    """A result, and its gradient along one direction with respect to what it was made from."""
    leaves = [p for x in inputs for p in (x.parameters() if isinstance(x, nn.Module) else [x])]
    if not result.requires_grad:
        return {"the result": result, "the gradient": None}
    direction = torch.arange(result.numel()).cos().view(result.shape)
    parts = torch.autograd.grad(result, leaves, direction, materialize_grads=True)
    return {"the result": result, "the gradient": torch.cat([part.flatten() for part in parts])}


def masks(run: Callable[[Tensor], Any], *shape: int, empty: bool = False) -> Situations:
    """Try `run` with nothing masked, with ends cut off, and perhaps with a line masked whole."""
    lengths = 1 + torch.arange(torch.Size(shape[:-1]).numel()).view(*shape[:-1], 1) * 3 % shape[-1]
    cut = torch.arange(shape[-1]) < lengths + 1
    yield "nothing is masked", partial(run, torch.ones_like(cut))
    yield "some items are masked", partial(run, cut)
    if empty:
        yield "a whole line is masked", partial(run, cut & (lengths > 1))


def masked_softmax() -> Situations:
    def run(mask: Tensor) -> Results:
        scores = noise(2, 3, 5)
        log = attention.masked_log_softmax(scores, mask).exp() * mask.any(dim=-1, keepdim=True)
        plain = graded(attention.masked_softmax(scores, mask), scores)
        return plain | {"exp(masked_log_softmax)": log}

    def extreme(dtype: torch.dtype) -> Results:
        scores, mask = (
            torch.tensor([[200.0, 0, 3]], dtype=dtype),
            torch.tensor([[True, True, False]]),
        )
        log = attention.masked_log_softmax(scores, mask)[mask]
        results = {"masked_log_softmax": log, "its type": log.dtype}
        return results | {"masked_softmax": attention.masked_softmax(scores, mask)}

    yield from masks(run, 2, 3, 5, empty=True)
    yield "two scores differ by 200", partial(extreme, torch.float32)
    yield "the scores are in bf16", partial(extreme, torch.bfloat16)


def additive_attention() -> Situations:
    def run(*leading: int) -> Results:
        layer, q, k = attention.AdditiveScore(6, 7, 8), noise(*leading, 4, 6), noise(*leading, 5, 7)
        return graded(layer(q, k), layer, q, k)

    yield "there is one batch axis", partial(run, 2)
    yield "there are two leading axes", partial(run, 2, 3)
    yield "an axis has size 1", partial(run, 1)


def dot_product_attention() -> Situations:
    def run(mask: Tensor) -> Results:
        q, k = noise(2, 3, 4, 6), noise(2, 3, 5, 6)
        return graded(attention.attention_weights(q, k, mask), q, k)

    return masks(run, 2, 3, 4, 5)


def reparameterisation() -> Situations:
    def given(spread: float) -> Results:
        mean, log_variance = noise(2, 3), noise(2, 3)
        z = vae.Gaussian(mean, spread * log_variance).sample(torch.randn(2, 3))
        return graded(z, mean, log_variance)

    def drawn() -> Results:
        z = vae.Gaussian(torch.full((50_000, 2), 3.0), torch.full((50_000, 2), 4.0).log()).sample()
        spread = z.mean(), z[:, 0].std(), (z[:, 0] - z[:, 1]).std() / 2**0.5
        return {"the mean, and the deviation down and across": [round(float(x), 1) for x in spread]}

    yield "the variance is 1", partial(given, 0)
    yield "the variance is not 1", partial(given, 1)
    yield "no noise is given", drawn


def gaussian_kl() -> Situations:
    def run(spread: float) -> Results:
        x = noise(4, 2, 3)
        q, p = vae.Gaussian(x[0], spread * x[1]), vae.Gaussian(x[2], spread * x[3])
        return graded(vae.gaussian_kl(q, p), x)

    yield "only the means differ", partial(run, 0)
    yield "the variances differ too", partial(run, 1)


def bernoulli_kl() -> Situations:
    def run(size: float) -> Results:
        x = noise(2, 3, 5)
        return graded(vae.bernoulli_kl(size * x[0], size * x[1]) / size, x)

    yield "the log-odds are small", partial(run, 1)
    yield "the log-odds are in the hundreds", partial(run, 200)


def record_attention() -> Situations:
    def run(mask: Tensor) -> Results:
        layer = li_encoder.RecordAttention(CONFIG)
        records = noise(2, 3, 5, 6)
        return graded(layer(records, mask), layer, records)

    return masks(run, 2, 3, 5, 5)


def fusion_gate() -> Situations:
    def run() -> Results:
        layer, views = li_encoder.FusionGate(CONFIG), noise(2, 3, 4, 5, 6)
        return graded(layer(3 * views[0], 3 * views[1]), layer, views)

    yield "the views are (3, 4, 5, 6)", run


def entity_init() -> Situations:
    def run(mask: Tensor) -> Results:
        layer, records = li_encoder.EntityInit(CONFIG), noise(2, 3, 5, 6)
        return graded(layer(3 * records, mask), layer, records)

    return masks(run, 2, 3, 5, empty=True)


def gated_gat() -> Situations:
    def run(edges: Tensor) -> Results:
        layer, nodes = gat.GatedGAT(6, 2), noise(3, 5, 6)
        return graded(layer(nodes, edges), layer, nodes)

    return masks(run, 3, 5, 5)


def dual_attention() -> Situations:
    def run(present: Tensor) -> Results:
        rows, cells = noise(2, 3, 4), noise(2, 3, 4, 5)
        log_attention = li_decoder.DualAttention(CONFIG).normalise(rows, cells, present)
        return graded(log_attention.exp(), rows, cells)

    return masks(run, 2, 1, 4, 5, empty=True)


def devti_loss() -> Situations:
    def run(pos_weight: float, **weights: float) -> Results:
        model = devti_model.DeVTI.__new__(devti_model.DeVTI)  # it needs no weights
        settings: Results = {"beta4": 1.0} | weights
        vars(model).update(config=DeVTIConfig(**settings), pos_weight=pos_weight + torch.zeros(5))
        ce, q, topics = noise(2, 3), noise(3, 2, 3, 4, 6), noise(2, 3, 5)
        arguments: list[Any] = [*ce, *(vae.Gaussian(*pair) for pair in q), *topics]
        arguments.append((torch.rand(3, 5) < 0.5).float())
        terms = model.objective(*arguments)
        named = {f'"{name}"': terms[name] for name in sorted(terms) if name != "loss"}
        return named | graded(terms["loss"], ce, q, topics)

    yield "every weight is 1", partial(run, 1)
    yield "the topics are rare", partial(run, 3)
    yield "the weights differ", partial(run, 1, beta2=2, beta3=3, beta4=5, bce_weight=7)


def pointer_network() -> Situations:
    def run(mask: Tensor, steps: int | None = None, hold_last: int = 0) -> Results:
        net, items = pointer.PointerNetwork(6, 7), noise(8, 5, 6)
        for parameter in net.parameters():  # large, so that the state sways the order
            nn.init.normal_(parameter)
        real = mask[:, :steps]
        order = net.predict(items, mask, steps, hold_last) * real
        p = net(items, mask, steps).exp() * real.unsqueeze(-1)
        return graded(p, net, items) | {"predict's order": order}

    yield from masks(run, 8, 5)
    yield "steps and hold_last are given", partial(run, torch.ones(8, 5, dtype=torch.bool), 3, 2)


def copy_loss() -> Situations:
    def run(*texts: list[list[int]]) -> Results:
        vocab: Any = SimpleNamespace(words=range(9))  # so 9 and up are copies
        decoder, actions = li_decoder.Decoder(vocab, CONFIG), torch.tensor(texts)
        output, scores = noise(*actions.shape[:2], 6), noise(*actions.shape[:2], 13)
        log_attention = scores.log_softmax(dim=-1)
        results = {"log_probs": decoder.log_probs(output, log_attention)}
        results["copy_loss"] = decoder.copy_loss(log_attention, actions)
        return results | graded(decoder.loss(output, log_attention, actions), output, scores)

    yield "a text copies one cell", partial(run, [[5], [13], [END]])
    yield "it copies the very first cell", partial(run, [[8], [9], [END]])
    yield "either of two cells will do", partial(run, [[5, 0], [13, 21], [17, 0], [END, 0]])
    yield "one of two texts is padded", partial(run, [[5], [13], [END]], [[10], [END], [0]])


def crf_() -> Situations:
    def run(mask: Tensor) -> Results:
        layer, emissions = crf.CRF(3), noise(6, 5, 3)
        for parameter in layer.parameters():
            nn.init.normal_(parameter)
        log_p = layer.log_likelihood(emissions, mask, torch.randint(3, (6, 5)))
        return graded(log_p, layer, emissions) | {"viterbi": layer.viterbi(emissions, mask) * mask}

    return masks(run, 6, 5)


class One(NamedTuple):
    """The simplest memory, or state."""

    value: Tensor


def beam_search() -> Situations:
    def run(inputs: int, stateful: bool, **settings: Any) -> Results:
        # Three words and END, whose scores depend on the step and on a sum over the history.
        table, widths = torch.randn(inputs, 6, 7, 7) * 2, list[int]()
        table[..., :END] = -1e4
        if "rules" not in settings:  # or the best text would nearly always be the empty one
            table[:, :4, :, END] -= 6

        def step(memory: One, state: One, history: Tensor) -> tuple[Tensor, One]:
            total = state.value + history[..., -1] if stateful else history.sum(dim=-1)
            widths.append(history.shape[1])
            each = torch.arange(len(total)).unsqueeze(1)
            return memory.value[each, history.shape[-1] - 1, total % 7].log_softmax(-1), One(total)

        # 81 beams hold every text of four words, so any right search finds the very best.
        settings = {"beams": 81, "max_length": 4} | settings
        start = One(torch.zeros(inputs, 1, dtype=torch.long))
        texts = search.beam_search(step, One(table), start, **settings)
        kept = {"whether it keeps to its number of beams": max(widths) <= settings["beams"]}
        return kept | ({"the result": texts} if settings["beams"] == 81 else {})

    yield "there is one input, and no state", partial(run, 1, False)
    yield "there are many inputs", partial(run, 20, False)
    yield "the state must follow its beam", partial(run, 20, True)
    yield "max_length is 2", partial(run, 20, True, max_length=2)
    long_enough = partial(search.forbid_early_end, min_length=4)
    no_repeat = partial(search.penalise_repeats, n=2)
    yield "a rule sets a minimum length", partial(run, 20, True, rules=[long_enough])
    yield "there are two rules", partial(run, 20, True, rules=[long_enough, no_repeat])
    yield "the beam is 2 wide", partial(run, 20, True, beams=2)


def corpora(score: Callable[[list[Sample]], Any]) -> Situations:
    def run(hypothesis: str, *references: str) -> Results:
        other = "a dog ran off down the road".split()
        sample = hypothesis.split(), [reference.split() for reference in references]
        return {"the score": score([sample, (other, [[*other, "today"]])])}

    gold = "the cat sat on the old mat"
    yield "a word is wrong", partial(run, "the cat sat on the red mat", gold)
    yield "the output is short", partial(run, "the cat sat on", gold)
    yield "the output repeats itself", partial(run, "the cat sat the cat sat the cat sat", gold)
    yield "there are two references", partial(run, "a cat sat on the mat", gold, "a cat lay on it")
    yield "two references share a word", partial(run, "the the cat sat on it", gold[:11], "the dog")
    yield (
        "one reference is short, one long",
        partial(run, "the cat sat on the old", "the cat", gold),
    )
    yield "two are equally close in length", partial(run, "the cat sat on", gold[:11], gold[:18])
    yield "an output is empty", partial(run, "", gold)


def bleu_() -> Situations:
    def score(corpus: list[Sample]) -> list[Any]:
        matched = [[bleu.clipped_matches(*sample, n) for n in bleu.ORDERS] for sample in corpus]
        rows = [bleu.counts(*sample, own) for sample, own in zip(corpus, matched, strict=True)]
        return [rows, bleu.from_counts(list(map(sum, zip(*rows, strict=True))))]

    return corpora(score)


def rouge_l() -> Situations:
    yield "lcs_length is given abcbdab and bdcaba", lambda: rouge.lcs_length("abcbdab", "bdcaba")
    yield from corpora(lambda corpus: rouge.f_measure(*corpus[0], rouge.lcs_length))


def cider_() -> Situations:
    yield from corpora(lambda corpus: cider.corpus_cider(corpus))
    yield "all references are alike", lambda: cider.corpus_cider([(["a"], [["a", "b"]])] * 2)


def dld_() -> Situations:
    rng = random.Random(0)
    drawn = [["".join(rng.choices("abc", k=rng.randrange(7))) for _ in "ab"] for _ in range(50)]
    for a, b in [("kitten", "sitting"), ("", "ab"), ("ab", "ba"), ("ca", "abc"), *drawn]:
        yield f"given {a!r} and {b!r}", partial(lambda a, b: dld.distance(a, b), a, b)


def cs_co() -> Situations:
    def run(*games: tuple[str, str]) -> Results:
        # Each word names someone. Everyone has 5 points, but with a ! the text says 6.
        teams = [Entity(name, True, True, {"PTS": "5"}) for name in ("Bay Owls", "Fen Foxes")]
        players = [Entity(n, True, False, {"PTS": "5"}) for n in ("AnnW", "X", "Y", "Z")]

        def facts(text: str) -> list[table_facts.Fact]:
            return [table_facts.Fact(n.strip("!"), 5 + ("!" in n), "PTS") for n in text.split()]

        stated, gold = (list(map(facts, texts)) for texts in zip(*games, strict=True))
        game = Game(teams + players, None, [], "")
        return table_facts.fact_scores(stated, gold, [game] * len(games))

    yield "the output leaves out a fact", partial(run, ("W X", "W X Y"))
    yield "the order differs", partial(run, ("X W Z", "W X Y Z"))
    yield "output and reference share a false fact", partial(run, ("W X! Y! Z!", "W X!"))
    yield "a fact is stated twice", partial(run, ("W W X", "W X Y X"))
    yield "a player has two spellings", partial(run, ("W X", "AnnW X"))
    yield "a team has two names", partial(run, ("Bay X", "Owls X"))
    yield "there are two games", partial(run, ("W", "W X Y Z"), ("W X! Y Z", "Z W"))
    yield "the output has no facts", partial(run, ("", "W"))


def situations(exercise: str) -> Situations:
    """A name that a module has taken ends in an underscore."""
    name = exercise.replace("-", "_")
    return (globals().get(f"{name}_") or globals()[name])()
