"""The whole model of Li et al. 2021 (Figure 2), and its loss (section 3.5)."""

import torch
from torch import Tensor, nn

from d2t.batching import select
from d2t.pointer import PointerNetwork
from d2t.runs import Run
from d2t.table_config import TableConfig
from d2t.table_data import Example, TableVocab
from d2t.table_decoder import Decoder
from d2t.table_encoder import Encoder
from d2t.table_ranking import importance_sets, number_sets, ranking_loss

TASK = "table"


class TableModel(nn.Module):
    def __init__(self, vocab: TableVocab) -> None:
        super().__init__()
        config = vocab.config
        self.vocab, self.config = vocab, config
        self.encoder = Encoder(vocab, config)
        self.decoder = Decoder(vocab, config)
        self.nr, self.ir = (
            PointerNetwork(config.width, config.pointer_width) if weight else None
            for weight in (config.nr_weight, config.ir_weight)
        )
        if config.init_range:
            for parameter in self.parameters():
                nn.init.uniform_(parameter, -config.init_range, config.init_range)

    def forward(self, batch: Example) -> dict[str, Tensor]:
        """The loss and its terms, each a mean over the games."""
        config, encoded = self.config, self.encoder(batch)
        memory, state = self.decoder.start(batch, encoded)
        attended = self.decoder(memory, state, batch.actions[..., 0])
        terms = {"text": self.decoder.loss(attended, batch.actions)}

        if self.training and config.ranked_games:
            # Extension: a game has some seventy sets to sort, so a few games teach enough.
            some = slice(config.ranked_games)
            batch, encoded = select(batch, some), select(encoded, some)
        games = len(batch.table)
        if self.nr is not None:
            terms["nr"] = ranking_loss(self.nr, number_sets(batch, encoded.by_column), games)
        if self.ir is not None:
            terms["ir"] = ranking_loss(self.ir, importance_sets(batch, encoded.by_row), games)

        # Eq. 18:  L = L_lm + lambda_1 L_nr + lambda_2 L_ir.
        ranking = config.nr_weight * terms.get("nr", 0) + config.ir_weight * terms.get("ir", 0)
        return {"loss": terms["text"] + ranking} | terms


def load_model(run: Run, device: torch.device | str = "cpu") -> TableModel:
    """The best weights of a run, ready to write."""
    config = run.config(TASK, TableConfig)
    return run.best(lambda vocab: TableModel(TableVocab.from_json(vocab, config))).to(device)
