"""Train a small model around one finished exercise, and print what it learned.

python demo.py gated-gat

The papers' models need nearly every exercise. Each of these needs only one, and what it calls.
All read a line of six different digits, which you may think of as six players' points.

B lines   N digits in a line   D width
"""

from collections.abc import Callable
from statistics import fmean
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from d2t import (
    attention,
    bleu,
    cider,
    cli,
    crf,
    dld,
    gat,
    li_decoder,
    li_encoder,
    pointer,
    rouge,
    search,
    table_facts,
    vae,
)
from d2t.exercise_cases import One, bare_decoder, bare_devti
from d2t.files import UserError
from d2t.li_config import LiConfig
from d2t.table_games import Entity, Game
from d2t.vocab import END

B, N, D, DIGITS, STEPS = 64, 6, 16, 10, 60
CONFIG = LiConfig(width=D, score_width=D)
REAL = torch.ones(B, N, dtype=torch.bool)

# A model takes the digits, (B, N), and their vectors, (B, N, D).
Outcome = tuple[Tensor, Tensor, Tensor]  # its loss, what it says, and what it should say
Model = Callable[[Tensor, Tensor], Outcome]
Score = Callable[[list[Any], list[Any]], Any]
Scores = tuple[float, float]  # before and after training, from 0 to 100


def accuracy(said: list[Any], right: list[Any]) -> float:
    return 100 * fmean(a == b for a, b in zip(said, right, strict=True))


def train(task: str, model: Model, *layers: nn.Module, score: Score = accuracy) -> Scores:
    """Every step has new lines, so the score before a step's update is on unseen ones."""
    embed = nn.Embedding(DIGITS, D)
    optimizer = torch.optim.Adam(nn.ModuleList([embed, *layers]).parameters(), lr=0.03)
    scores = []
    print(task)
    for step in range(STEPS + 1):
        digits = torch.rand(B, DIGITS).argsort()[:, :N]
        loss, said, right = model(digits, embed(digits))
        if step % 20 == 0:
            scores.append(score(said.tolist(), right.tolist()))
            print(f"step {step:2}   loss {loss.item():7.3f}   score {scores[-1]:5.1f}")
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    for line, answer, truth in zip(digits[:3], said, right, strict=False):
        print(f"given {line.tolist()}, it says {answer.tolist()}; right is {truth.tolist()}")
    return scores[0], scores[-1]


def choose(logits: Tensor, right: Tensor) -> Outcome:
    """A choice along the last axis."""
    return F.cross_entropy(logits.flatten(0, -2), right.flatten()), logits.argmax(dim=-1), right


def point(log_weights: Callable[[Tensor], Tensor], *layers: nn.Module) -> Scores:
    """For attention, which gives each digit of a line a weight."""
    task = "Attend to the place of the largest digit, counting from 0."
    return train(task, lambda digits, x: choose(log_weights(x), digits.argmax(dim=1)), *layers)


def masked_softmax() -> Scores:
    score = nn.Linear(D, 1)

    def model(digits: Tensor, x: Tensor) -> Outcome:
        scores, mask = score(x).squeeze(-1), digits < 7
        right = digits.where(mask, -1).argmax(dim=1)
        loss = F.nll_loss(attention.masked_log_softmax(scores, mask), right)
        return loss, attention.masked_softmax(scores, mask).argmax(dim=1), right

    return train("Find the place of the largest digit, with 7, 8 and 9 masked.", model, score)


def additive_attention() -> Scores:
    score = attention.AdditiveScore(D, D, D)
    return point(lambda x: score(x.mean(dim=1, keepdim=True), x)[:, 0], score)


def dot_product_attention() -> Scores:
    query, mask = torch.ones(B, 1, D), REAL.unsqueeze(1)
    return point(lambda x: attention.attention_weights(query, x, mask)[:, 0].log())


def dual_attention() -> Scores:
    layer, row, cell = li_decoder.DualAttention(CONFIG), nn.Linear(D, 1), nn.Linear(D, 1)

    def log_weights(x: Tensor) -> Tensor:
        grid = x.view(B, 1, 2, 3, D)  # two rows of three cells
        rows, cells = row(grid.amax(dim=3)).squeeze(-1), cell(grid).squeeze(-1)
        return layer.normalise(rows, cells, REAL.view(B, 1, 2, 3)).flatten(1)

    return point(log_weights, row, cell)


def name_digits(
    task: str,
    encode: Callable[[Tensor], Tensor],
    truth: Callable[[Tensor], Tensor],
    *layers: nn.Module,
    score: Score = accuracy,
) -> Scores:
    """For an encoder, from whose vectors one linear layer must read the answer."""
    read = nn.Linear(D, DIGITS)

    def model(digits: Tensor, x: Tensor) -> Outcome:
        return choose(read(encode(x)), truth(digits))

    return train(task, model, read, *layers, score=score)


def record_attention() -> Scores:
    layer, together = li_encoder.RecordAttention(CONFIG), attention.all_pairs(REAL)

    def truth(digits: Tensor) -> Tensor:
        return (digits == digits.amax(dim=1, keepdim=True)).long()

    task = "Mark the line's largest digit with a 1. No digit but 9 can know that alone."
    return name_digits(task, lambda x: layer(x, together), truth, layer)


def fusion_gate() -> Scores:
    layer = li_encoder.FusionGate(CONFIG)
    task = "Repeat each digit, from two views of which one is only noise."
    return name_digits(task, lambda x: layer(x, 3 * torch.randn_like(x)), torch.clone, layer)


def entity_init() -> Scores:
    layer = li_encoder.EntityInit(CONFIG)
    task = "Pool the line into one vector, and name its largest digit from that."
    return name_digits(task, lambda x: layer(x[None], REAL[None])[0], lambda d: d.amax(1), layer)


def gated_gat() -> Scores:
    layer = gat.GatedGAT(D, heads=2)
    ring = torch.eye(N, dtype=torch.bool).roll(1, dims=1).expand(B, N, N)
    task = "The digits are the nodes of a ring. Each must name the next, which is its neighbour."
    return name_digits(task, lambda x: layer(x, ring), lambda d: d.roll(-1, dims=1), layer)


def reparameterisation() -> Scores:
    encode = nn.Linear(D, 2 * D)

    def sample(x: Tensor) -> Tensor:
        return vae.Gaussian(*encode(x).chunk(2, dim=-1)).sample()

    task = "Repeat each digit from a random z. The encoder learns only through the sample."
    return name_digits(task, sample, torch.clone, encode)


def gaussian_kl() -> Scores:
    encode = nn.Linear(D, 2)

    def model(digits: Tensor, x: Tensor) -> Outcome:
        q = vae.Gaussian(*encode(x).unbind(dim=-1))
        p = vae.Gaussian(digits.float(), torch.zeros(B, N))
        return vae.gaussian_kl(q, p).mean(), q.mean.round().long(), digits

    return train("By the KL alone, move q onto a Gaussian around each digit.", model, encode)


def bernoulli_kl() -> Scores:
    read = nn.Linear(D, 1)

    def model(digits: Tensor, x: Tensor) -> Outcome:
        odd, logits = digits % 2, read(x).squeeze(-1)
        return vae.bernoulli_kl(6.0 * odd - 3, logits).mean(), (logits > 0).long(), odd

    return train("By the KL alone, learn from a teacher which digits are odd.", model, read)


def devti_loss() -> Scores:
    devti = bare_devti(torch.ones(1), beta2=0.1, beta3=0.1, beta4=0.01)
    encoders = nn.ModuleList(nn.Linear(size, 2 * D) for size in (D, DIGITS, 1))
    write, classify = nn.Linear(D, DIGITS), nn.Linear(D, 1)

    def model(digits: Tensor, x: Tensor) -> Outcome:
        report = 9 - digits[:, 0]
        topic = (report % 2).float().unsqueeze(1)
        inputs = x[:, 0], F.one_hot(report, DIGITS).float(), topic
        q_x, q_y, q_l = (
            vae.Gaussian(*encode(each).unsqueeze(1).chunk(2, dim=-1))
            for encode, each in zip(encoders, inputs, strict=True)
        )
        z_x, z_y = q_x.mean[:, 0], q_y.mean[:, 0]
        ce_x, ce_y = (F.cross_entropy(write(z), report, reduction="none") for z in (z_x, z_y))
        terms = devti.objective(ce_x, ce_y, q_x, q_y, q_l, classify(z_x), classify(z_y), topic)
        return terms["loss"], write(z_x).argmax(dim=-1), report

    task = "The news is the first digit, its report is 9 minus that, and the topic is odd or even."
    return train(task, model, encoders, write, classify)


def pointer_network() -> Scores:
    net = pointer.PointerNetwork(D, D)

    def model(digits: Tensor, x: Tensor) -> Outcome:
        said = digits.gather(1, net.predict(x, REAL))
        return net.loss(x, digits.float(), REAL).mean(), said, digits.sort().values

    return train("Sort the line by pointing, as Number Ranking does.", model, net)


def copy_loss() -> Scores:
    decoder, score = bare_decoder(DIGITS, CONFIG), nn.Linear(D, 1)

    def model(digits: Tensor, x: Tensor) -> Outcome:
        output, log_attention = x.amax(dim=1, keepdim=True), score(x).mT.log_softmax(dim=-1)
        largest, place = digits.max(dim=1)
        action = torch.where(largest == 9, DIGITS + place, largest)
        said = decoder.log_probs(output, log_attention)[:, 0].argmax(dim=-1)
        return decoder.loss(output, log_attention, action.view(B, 1, 1)), said, action

    task = "Generate the largest digit, but copy a 9. Action 10 + i copies the digit at place i."
    return train(task, model, decoder, score)


def crf_() -> Scores:
    layer, emit = crf.CRF(3), nn.Linear(D, 3)

    def model(digits: Tensor, x: Tensor) -> Outcome:
        zero = (digits == 0).long()
        tags = zero + 2 * F.pad(zero, (1, -1))
        return -layer.log_likelihood(emit(x), REAL, tags).mean(), layer.viterbi(emit(x), REAL), tags

    task = "Tag a 0 with 1, and the digit after it with 2. Only the transitions can find that one."
    return train(task, model, layer, emit)


def beam_search() -> Scores:
    first = END + 1  # Digit d is the token first + d.
    read = nn.Linear(D, first + DIGITS)

    def step(memory: One, state: One, history: Tensor) -> tuple[Tensor, One]:
        log_probs = memory.value[:, history.shape[-1] - 1].log_softmax(dim=-1)
        return log_probs.unsqueeze(1).repeat(1, history.shape[1], 1), state

    def model(digits: Tensor, x: Tensor) -> Outcome:
        logits = read(F.pad(x.flip(1), (0, 0, 0, 1)))  # At the last step it reads zeros, and ends.
        loss, *_ = choose(logits, F.pad(first + digits.flip(1), (0, 1), value=END))
        texts = search.beam_search(step, One(logits), One(torch.zeros(B, 1)), beams=3, max_length=N)
        said = torch.tensor([text + [END] * (N - len(text)) for text in texts]) - first
        return loss, said, digits.flip(1)

    return train("Write the line backwards, by beam search. -1 is the end.", model, read)


def watch(metric: str, score: Score) -> Scores:
    """For a metric, which is not trained through but shows the progress."""
    task = f"Repeat the line, heard through noise. The score is your {metric}."
    return name_digits(task, lambda x: x + torch.randn_like(x), torch.clone, score=score)


def on_texts(metric: Callable[[list[str], list[str]], Any]) -> Score:
    return lambda *both: metric(*([" ".join(map(str, line)) for line in lines] for lines in both))


def dld_() -> Scores:
    return watch("similarity", lambda said, right: 100 * fmean(map(dld.similarity, said, right)))


def bleu_() -> Scores:
    return watch("BLEU-4", on_texts(lambda said, right: bleu.bleu(said, right)[3]))


def rouge_l() -> Scores:
    return watch("ROUGE-L", on_texts(rouge.rouge_l))


def cider_() -> Scores:
    return watch("CIDEr-D / 10", lambda *both: on_texts(cider.cider)(*both) / 10)


def cs_co() -> Scores:
    def facts(line: list[int]) -> list[table_facts.Fact]:
        return [table_facts.Fact(str(player), points, "PTS") for player, points in enumerate(line)]

    def score(said: list[list[int]], right: list[list[int]]) -> float | None:
        stated, gold = list(map(facts, said)), list(map(facts, right))
        boxes = [[Entity(f.entity, {"PTS": str(f.value)}, True, False) for f in g] for g in gold]
        games = [Game(box, "", None, []) for box in boxes]
        return table_facts.fact_scores(stated, gold, games)["cs_f1"]

    return watch("CS F1", score)


DEMOS = {
    demo.__name__.rstrip("_").replace("_", "-"): demo
    for demo in (
        masked_softmax, additive_attention, dot_product_attention, reparameterisation, gaussian_kl,
        dld_, bernoulli_kl, record_attention, fusion_gate, entity_init, gated_gat, dual_attention,
        bleu_, rouge_l, cs_co, devti_loss, cider_, pointer_network, copy_loss, crf_, beam_search,
    )
}  # fmt: skip


@cli.command
def main() -> None:
    parser = cli.Parser(description=__doc__)
    parser.add_argument("exercise", choices=DEMOS, metavar="EXERCISE", help="see README.md")
    demo = DEMOS[parser.parse_args().exercise]
    torch.manual_seed(0)
    torch.set_num_threads(1)
    try:
        demo()
    except NotImplementedError as error:
        raise UserError(f"a function is not written ({error}); see `python -m pytest`") from None


if __name__ == "__main__":
    main()
