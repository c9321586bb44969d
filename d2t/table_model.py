"""The whole model of Li et al. 2021 (Figure 2), and its loss (section 3.5).

`--model` swaps some of its parts for those of `table_baselines`.
"""

import math

import torch
from torch import Tensor, nn

from d2t.batching import select
from d2t.pointer import PointerNetwork
from d2t.runs import Run
from d2t.table_attention import Memory
from d2t.table_baselines import FlatEncoder, Planner, Reconstructor
from d2t.table_calendar import Calendar
from d2t.table_config import FLAT, TableConfig
from d2t.table_data import Example, TableVocab
from d2t.table_decoder import Decoder, State
from d2t.table_encoder import Encoded, Encoder
from d2t.table_ranking import importance_sets, number_sets, ranking_loss
from d2t.table_selection import Selector, choose, fitting_length, selection_loss
from d2t.vocab import PAD

TASK = "table"
Terms = dict[str, Tensor]


class TableModel(nn.Module):
    def __init__(self, vocab: TableVocab) -> None:
        super().__init__()
        config = vocab.config
        self.vocab, self.config = vocab, config
        self.encoder = (
            FlatEncoder(vocab, config) if config.model in FLAT else Encoder(vocab, config)
        )
        self.decoder = Decoder(vocab, config)
        self.nr, self.ir = (
            PointerNetwork(config.width, config.pointer_width) if weight else None
            for weight in (config.nr_weight, config.ir_weight)
        )
        self.calendar = Calendar(len(vocab.months), config.width) if config.calendar else None
        self.selector = Selector(config.width) if config.selection else None
        self.planner = Planner(config) if config.model.startswith("ncp") else None
        self.reconstructor = Reconstructor(config) if config.model == "ncp-tr" else None
        if config.init_range:
            for parameter in self.parameters():
                nn.init.uniform_(parameter, -config.init_range, config.init_range)

    def forward(self, batch: Example) -> Terms:
        """The loss and its terms, each a mean over the games."""
        config, encoded = self.config, self.encoder(batch)
        terms = {} if config.model == "separate" else self.text_terms(batch, encoded)
        terms |= self.ranking_terms(batch, encoded)

        # Eq. 18:  L = L_lm + lambda_1 L_nr + lambda_2 L_ir.
        weights = {"nr": config.nr_weight, "ir": config.ir_weight, "tr": Reconstructor.WEIGHT}
        weighted = [weights.get(name, 1) * term for name, term in terms.items()]
        return {"loss": torch.stack(weighted).sum()} | terms

    def start(self, batch: Example, encoded: Encoded, taught: bool) -> tuple[Memory, State, Terms]:
        """What the decoder has before its first word, and the losses of deciding that.

        taught: the facts to report are the reference's. Otherwise the model chooses them.
        """
        terms: Terms = {}
        first = self.decoder.first_copies(batch.actions[..., 0], batch.column[0].numel())  # (B, N)
        copied = first < batch.actions.shape[1]
        if self.planner is not None:
            items, exists = self.planner.items(batch, encoded)
            if taught:
                when = first.where(copied, math.inf)
                plan, terms["plan"] = self.planner.teach(items, exists, when)
            else:
                plan = self.planner.predict(items, exists, self.config.min_plan)
            encoded, planned = self.planner.read(encoded, items, plan)
            batch = batch._replace(column=batch.column * planned)  # the rest is now padding

        memory, state = self.decoder.start(batch, encoded)
        if self.calendar is not None:
            memory = memory._replace(style=self.calendar(batch.day))
            encoded = encoded._replace(entities=encoded.entities + memory.style)  # for the selector
        # Beam search favours short texts, since every token costs probability. So unless the config
        # says otherwise, a summary must be about as long as the training summaries.
        config, length = self.config, memory.length + self.vocab.mean_length
        if self.selector is not None:
            log_odds = self.selector(encoded)
            p = log_odds.detach().sigmoid() * batch.numeric
            chosen = copied.view_as(p) if taught else choose(p, batch, self.vocab, config.threshold)
            memory = memory._replace(chosen=chosen & batch.numeric)
            length = fitting_length(p, length)
            terms["selection"] = selection_loss(log_odds, memory.chosen, batch.numeric)
        if config.min_length is not None:
            length = torch.full_like(length, config.min_length)
        return memory._replace(length=length.round().long()), state, terms

    def text_terms(self, batch: Example, encoded: Encoded) -> Terms:
        memory, state, terms = self.start(batch, encoded, taught=True)
        attended = self.decoder(memory, state, batch.actions[..., 0])
        if self.reconstructor is not None:
            blind = self.encoder.embed(batch._replace(value=0 * batch.value, size=0 * batch.size))
            log_attention = self.reconstructor(attended.output, blind, memory.column != PAD)
            terms["tr"] = self.decoder.copy_loss(log_attention, batch.actions)
        return {"text": self.decoder.loss(attended, batch.actions)} | terms

    def ranking_terms(self, batch: Example, encoded: Encoded) -> Terms:
        config, terms = self.config, Terms()
        if config.ranked_games:
            # Extension: a game has some seventy sets to sort, so a few games teach enough.
            some = slice(config.ranked_games)
            batch, encoded = select(batch, some), select(encoded, some)
        if self.nr is not None:
            sets = number_sets(batch, encoded.by_column, config.nr_order)
            terms["nr"] = ranking_loss(self.nr, sets, len(batch.table))
        if self.ir is not None:
            sets = importance_sets(batch, encoded.by_row, config.ir_order)
            terms["ir"] = ranking_loss(self.ir, sets, len(batch.table))
        return terms


def load_model(run: Run, device: torch.device | str = "cpu") -> TableModel | None:
    """The best weights of a run, ready to write. The template has none."""
    config = run.config(TASK, TableConfig)
    if config.model == "temp":
        return None
    return run.best(lambda vocab: TableModel(TableVocab.from_json(vocab, config))).to(device)
