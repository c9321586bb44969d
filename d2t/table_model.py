"""The table model that a config asks for: the paper's, ours, or one of the paper's baselines.

`TableModel` is Li et al.'s model with the parts of `table_extensions`, `table_baselines` and
`table_baselines` swapped in, and with a few more rules for the search. A config that turns none of
them on gets the paper's own class.

B games   K beams   R rows   C columns   N = R * C cells   V words
"""

import math
from argparse import Namespace
from dataclasses import replace
from functools import partial
from typing import Any, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from d2t.batching import select
from d2t.config import FLAT, PLANNED, WITH_COMPARER, TableConfig, with_flags
from d2t.devices import device_of
from d2t.li_decoder import State
from d2t.li_encoder import Encoded
from d2t.li_model import LiModel, Terms
from d2t.runs import Run, subclass_of
from d2t.search import Rule, forbid_early_end, penalise_repeats
from d2t.table_alignment import FALSE, TAGS
from d2t.table_baselines import (
    EntityDecoder,
    FlatAttention,
    FlatEncoder,
    HistoryEncoder,
    Planner,
    Reconstructor,
    RowGate,
    ValueEncoder,
    ValuePlanner,
    Verifier,
)
from d2t.table_data import Example, GameVocab, TableVocab
from d2t.table_extensions import (
    Calendar,
    Decoder,
    Encoder,
    Memory,
    Selector,
    choose,
    fitting_length,
)
from d2t.training import train
from d2t.vocab import END, PAD, SPECIALS, UNK, Vocab

TASK = "table"
JITTER = 10  # tokens by which the countdown may be wrong in training


def encoder_for(vocab: TableVocab, config: TableConfig) -> nn.Module:
    if config.model in WITH_COMPARER:
        return ValueEncoder(vocab, config)
    if config.model in (*FLAT, "ent"):
        return FlatEncoder(vocab, config, gated=config.model in PLANNED)
    if config.model == "hetd":
        return HistoryEncoder(vocab, config)
    encoder = Encoder(vocab, config)
    if config.reasoning == "gate":
        encoder.reasoning = nn.ModuleList([RowGate(config.width)])
    return encoder


class TableModel(LiModel):
    """The paper's model with our extensions, or with a baseline's parts."""

    vocab: TableVocab
    config: TableConfig
    encoder: Any
    decoder: Decoder

    def __init__(self, vocab: TableVocab, config: TableConfig) -> None:
        super().__init__(vocab, config)
        self.encoder = encoder_for(vocab, config)
        self.decoder = (EntityDecoder if config.model == "ent" else Decoder)(vocab, config)
        if config.model not in ("henc", "ent", "hetd"):
            self.decoder.attention = FlatAttention(config)
        self.calendar = (
            Calendar(len(cast(GameVocab, vocab).months), config.width) if config.calendar else None
        )
        self.selector = Selector(config.width) if config.selection else None
        planner = ValuePlanner if config.model in WITH_COMPARER else Planner
        self.planner = planner(config) if config.model in PLANNED else None
        self.reconstructor = Reconstructor(config) if config.model == "ncp-tr" else None
        self.lambdas |= {"selection": 1.0, "plan": 1.0, "tr": Reconstructor.WEIGHT}
        self.initialise()

    # ---- Before the first word

    def memory_for(
        self, batch: Example, encoded: Encoded, chosen: Tensor, length: Tensor
    ) -> tuple[Memory, State]:
        """The decoder's start, when it is to report these numbers in a text of this length."""
        paper, state = self.decoder.start(batch, encoded)
        style = self.calendar(batch.day) if self.calendar else torch.zeros_like(state.output)
        compared = batch.comparisons
        if self.decoder.compared is not None:  # attention needs them too, to find who "led"
            compared = self.decoder.compared(batch.comparisons)
            paper.entities = paper.entities + compared[..., : self.config.width]
        index = torch.arange(len(chosen), device=chosen.device)
        ours = batch.numeric, chosen, style, length, compared, index
        return Memory(*paper, *ours), state  # type: ignore[call-arg]

    def selection_odds(self, batch: Example, encoded: Encoded) -> Tensor:
        """The log-odds that each cell is reported, which also depend on the day.  (B, R, C)"""
        assert self.selector is not None
        style = self.calendar(batch.day) if self.calendar else 0
        return self.selector(encoded.records, encoded.entities + style)

    def start(self, batch: Example, encoded: Encoded) -> tuple[Memory, State]:
        """When writing, the model decides for itself what to report, and at what length."""
        config = self.config
        if self.planner is not None:
            plan = self.planner.predict(batch, encoded, config.min_plan)
            batch, encoded = self.planner.follow(batch, encoded, plan)
        # Beam search favours short texts, since every token costs probability. So unless the config
        # says otherwise, a summary must be about as long as the training summaries.
        chosen = torch.zeros_like(batch.numeric)
        length = batch.number.new_full((len(chosen), 1), self.vocab.mean_length)  # (B, 1)
        if self.selector is not None:
            p = self.selection_odds(batch, encoded).sigmoid() * self.vocab.selectable(batch)
            chosen = choose(p, batch, self.vocab, config.threshold)
            length = config.length_scale * fitting_length(p, length)
        if config.min_length is not None:
            length = torch.full_like(length, config.min_length)
        memory, state = self.memory_for(batch, encoded, chosen, length.round().long())
        # The model has learned that "off the bench" is unlikely for a starter, but not unlikely
        # enough to outweigh a fluent phrase in the search. So the comparisons are turned up.
        memory.compared = config.comparison_gain * memory.compared
        return memory, state

    # ---- Training

    def text_terms(self, batch: Example, encoded: Encoded) -> Terms:
        """In training, the plan, the numbers to report and the length are all the reference's."""
        if self.config.model == "separate":
            return {}
        terms: Terms = {}
        actions = batch.actions[..., 0]  # (B, T)
        when = self.decoder.copy_times(batch)  # (B, N)
        visible = batch
        if self.planner is not None:
            plan, terms["plan"] = self.planner.teach(batch, encoded, when)
            visible, encoded = self.planner.follow(batch, encoded, plan)

        selectable = self.vocab.selectable(batch)
        chosen = (when.isfinite().view_as(selectable) | batch.stated) & selectable
        if self.selector is not None:  # each cell is a coin toss
            odds = self.selection_odds(batch, encoded)
            losses = F.binary_cross_entropy_with_logits(odds, chosen.float(), reduction="none")
            terms["selection"] = losses[selectable].sum() / len(losses)

        length = (actions != PAD).sum(dim=1, keepdim=True) - 1  # (B, 1), without END
        if self.config.countdown and self.training:
            # An exact count would teach it to stop dead, in the middle of a sentence if need be.
            length = length + torch.randint_like(length, -JITTER, JITTER + 1)
        memory, state = self.memory_for(visible, encoded, chosen, length)
        outputs, log_attention = self.decoder(memory, state, batch.previous)

        if self.reconstructor is not None:
            blind = self.encoder.embed(replace(batch, value=0 * batch.value, size=0 * batch.size))
            log_found = self.reconstructor(outputs, blind, memory.present)
            terms["tr"] = self.decoder.copy_loss(log_found, batch.actions)
        targets = batch.actions
        if self.config.sentence_tags:
            # Extension: a false sentence is read, so that the next one makes sense, but the model
            # is not taught to write it.
            tags = self.decoder.tag_at(actions.unsqueeze(1), slice(None))  # (B, T)
            learned = (tags != TAGS.index(FALSE)) | (actions == END)
            targets = targets * learned.unsqueeze(-1)
        return {"text": self.decoder.text_loss(memory, outputs, log_attention, targets)} | terms

    def ranking_terms(self, batch: Example, encoded: Encoded) -> Terms:
        # Extension: a game has some seventy sets to sort, so a few games of a batch teach enough.
        some = slice(self.config.ranked_games or None)
        return super().ranking_terms(select(batch, some), select(encoded, some))

    # ---- Rules for the search. log_probs is (B, K, V + N * F), and history (B, K, T).

    def rules(self) -> list[Rule]:
        config = self.config
        switched: list[tuple[object, Rule]] = [
            (config.min_length is None, self.reach_length),
            (config.phrase_cost, self.vary_phrasing),
            (config.no_repeat, partial(penalise_repeats, n=config.no_repeat)),
            (config.copy_rules, self.finish_sentence),
            (config.copy_rules, self.copy_carefully),
        ]
        return super().rules() + [rule for on, rule in switched if on]

    def copied(self, memory: Memory, history: Tensor) -> Tensor:
        """The cells that each beam has copied so far.  (B, K, R, C)"""
        grid = memory.present.shape[1:]
        first = self.decoder.first_copies(history, grid.numel())
        return (first < history.shape[-1]).unflatten(-1, grid)

    def reach_length(self, log_probs: Tensor, history: Tensor, memory: Memory, _: State) -> None:
        """Extension: each game has its own minimum length."""
        forbid_early_end(log_probs, history, min_length=memory.length)

    def vary_phrasing(self, log_probs: Tensor, history: Tensor, *_: Any) -> None:
        """Extension: a pair of words costs a little for each earlier use.

        The likeliest way to describe a player is the same for every player, so plain search writes
        one sentence eight times. Copies all look alike here, so "7 boards" repeats "9 boards".
        """
        phrasing = history.masked_fill(history >= self.decoder.words, UNK)
        tags = self.decoder.first_tag + torch.arange(len(TAGS), device=history.device)
        before = log_probs[..., tags]
        penalise_repeats(log_probs, phrasing, n=2, cost=self.config.phrase_cost)
        if self.config.sentence_tags:  # every sentence needs a tag, so those are free
            log_probs[..., tags] = before

    def finish_sentence(self, log_probs: Tensor, history: Tensor, *_: Any) -> None:
        """Extension: some training texts stop in mid-sentence, but ours end at a full stop."""
        if (stop := self.vocab.words["."]) != UNK:
            log_probs[..., END].masked_fill_(history[..., -1] != stop, -math.inf)

    def copy_carefully(
        self, log_probs: Tensor, history: Tensor, memory: Memory, state: State
    ) -> None:
        """Extension: copy only the likeliest number, and each number once.

        Forbidding only repeats would turn them into lies: halfway through a sentence, the search
        would take the next best number. So the runner-up is never allowed, and the choice to start
        on a player a second time is what is blocked.
        """
        numeric = memory.numeric.unsqueeze(1)  # (B, 1, R, C)
        attention = state.log_attention.unflatten(-1, numeric.shape[2:])  # (B, K, R, C)
        best_number = attention.masked_fill(~numeric, -math.inf).amax((2, 3), keepdim=True)
        runner_up = attention < best_number  # a name too, or we would get "8 - of - Boston"

        said = self.copied(memory, history) & numeric
        described = said.any(dim=-1, keepdim=True)
        described[:, :, :2] = False  # the teams are named throughout
        barred = (runner_up | said | (described & ~numeric)).flatten(2)
        copies = log_probs[..., self.decoder.words :].unflatten(-1, (-1, self.vocab.forms))
        copies.masked_fill_(barred.unsqueeze(-1), -math.inf)

    def with_words(self, words: list[str]) -> "TableModel":
        """A copy that knows only these words, and is that much quicker at choosing one."""
        vocab = replace(self.vocab, words=Vocab(words))
        rows = [*range(len(SPECIALS)), *(self.vocab.words[word] for word in words)]
        weights = self.state_dict()
        for name in ("embed.weight", "generator.weight", "generator.bias"):
            weights[f"decoder.{name}"] = weights[f"decoder.{name}"][rows]
        model = type(self)(vocab, self.config)
        model.load_state_dict(weights)
        return model.to(device_of(self)).eval()


def build_model(vocab: TableVocab, own_class: type | None = None) -> TableModel:
    """A new model for `vocab.config`. The paper's class is called just as ours is."""
    ours = LiModel if vocab.config.is_the_papers() else TableModel
    return cast(TableModel, subclass_of(ours, own_class)(vocab, vocab.config))


def verifier_of(model: TableModel, games: int = 1) -> Verifier:
    assert isinstance(model.planner, ValuePlanner)
    return Verifier(model.encoder, model.planner, model.decoder, games)


def train_model(model: TableModel, examples: dict[str, list[Example]], run: Run) -> None:
    """Train a model, or go on training it. DU has one stage before that, and DUV one after too."""
    config = model.config
    lengths = {split: [len(e.actions) for e in examples[split]] for split in examples}
    if config.model in WITH_COMPARER and not run.has_checkpoint():
        model.encoder.comparer.pretrain(model.vocab, examples["train"])
    train(model, examples, lengths, config, run)
    if config.model == "duv":
        verifier = verifier_of(model, len(examples["train"]))
        slower = replace(config, learning_rate=Verifier.RATE * config.learning_rate)
        train(verifier, examples, lengths, slower, verifier.run_in(run))


def load_model(
    run: Run, device: torch.device | str = "cpu", flags: Namespace | None = None
) -> TableModel | None:
    """The best weights of a run, with any decoding flags applied. The template has no model."""
    config = with_flags(run.config(TASK, TableConfig), flags or Namespace())
    if config.model == "temp":
        return None
    own_class = run.model_class(flags)
    model = run.best(lambda vocab: build_model(TableVocab.from_json(vocab, config), own_class))
    if config.model == "duv":  # best.pt is the DU that its last stage started from.
        verifier = verifier_of(model)
        verifier.load_state_dict(verifier.run_in(run).load("best.pt"))
    return model.to(device)
