"""The whole model of Li et al. (Figure 2): its loss (section 3.5), and how it writes (4.2).

                      +-> decoder -----------------> L_lm --+
    table -> encoder -+-> Number Ranking ----------> L_nr --+-> L, eq. 18
                      +-> Importance Ranking ------> L_ir --+

All three losses train the one encoder, and that is the paper's idea. The text alone gives it only a
faint signal about which numbers are large, since a summary mentions few of them. The rankings give
a signal for every number of every table, and need no labels but the table itself.

To watch this model learn, with nothing added to it, run

    python train_table.py --preset paper-tiny

B grids   K beams   R rows   C columns   V words
"""

import math
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn

from d2t.li_config import LiConfig
from d2t.li_data import Example, Vocabularies
from d2t.li_decoder import Decoder, Memory, State
from d2t.li_encoder import Encoded, Encoder
from d2t.li_ranking import importance_sets, number_sets, ranking_loss
from d2t.pointer import PointerNetwork
from d2t.search import Rule, beam_search, forbid_early_end, forbid_specials
from d2t.vocab import PAD

Terms = dict[str, Tensor]  # named losses, each a mean over the batch


class LiModel(nn.Module):
    """Call it on a batch for the losses, or call `generate` for the texts."""

    def __init__(self, vocab: Vocabularies, config: LiConfig) -> None:
        super().__init__()
        self.vocab, self.config = vocab, config
        self.encoder = Encoder(vocab, config)
        self.decoder = Decoder(vocab, config)
        # Each task has its own pointer network. The paper says that the tasks add no parameters,
        # which is true only of writing: these two are used in training alone.
        self.nr = PointerNetwork(config.width, config.pointer_width) if config.nr_weight else None
        self.ir = PointerNetwork(config.width, config.pointer_width) if config.ir_weight else None
        self.lambdas = {"text": 1.0, "nr": config.nr_weight, "ir": config.ir_weight}
        self.initialise()

    def initialise(self) -> None:
        """Start every weight in U(-0.1, 0.1), as the authors' code does."""
        if bound := self.config.init_range:
            for parameter in self.parameters():
                nn.init.uniform_(parameter, -bound, bound)

    # ---- Training

    def forward(self, batch: Example) -> Terms:
        """The loss to minimise, as "loss", and its terms: "text", "nr" and "ir".

        The terms are returned only so that training can log them, and you can watch each one fall.
        """
        encoded = self.encoder(batch)
        terms = self.text_terms(batch, encoded) | self.ranking_terms(batch, encoded)

        # Eq. 18:  L = L_lm + lambda_1 L_nr + lambda_2 L_ir. The text loss is a sum over hundreds of
        # tokens, and the others over the steps of one column or row, so it is much the largest.
        # Departure: the authors' code adds the ranking losses again for every 100 tokens of the
        # text, so the same lambdas weigh several times more there. We add them once, as printed.
        weighted = [self.lambdas[name] * term for name, term in terms.items()]
        return {"loss": torch.stack(weighted).sum()} | terms

    def text_terms(self, batch: Example, encoded: Encoded) -> Terms:
        """L_lm of eq. 13: decode along the reference, and score each of its actions.

        The *reference* is the text that a person wrote about this grid, held in `batch.actions`.
        """
        memory, state = self.start(batch, encoded)
        outputs, log_attention = self.decoder(memory, state, batch.previous)
        return {"text": self.decoder.loss(outputs, log_attention, batch.actions)}

    def ranking_terms(self, batch: Example, encoded: Encoded) -> Terms:
        """L_nr of eq. 16, and L_ir of eq. 17.

        A loss trains all that comes before the vectors that it reads. So NR trains the embeddings
        and the Column-wise Encoder, and IR the Row-wise Encoder as well. The fusion gate and the
        Reasoning Module come later, and learn from the text alone.
        """
        terms = {}
        if self.nr is not None:
            columns = number_sets(batch, encoded.by_column, self.config.nr_order)
            terms["nr"] = ranking_loss(self.nr, columns, len(batch.table))
        if self.ir is not None:
            rows = importance_sets(batch, encoded.by_row, self.config.ir_order)
            terms["ir"] = ranking_loss(self.ir, rows, len(batch.table))
        return terms

    # ---- Writing

    def start(self, batch: Example, encoded: Encoded) -> tuple[Memory, State]:
        """All that the decoder has before its first word, in training as well as in writing."""
        return self.decoder.start(batch, encoded)

    def forbid_empty_cells(self, log_probs: Tensor, _: Tensor, memory: Memory, __: State) -> None:
        """A cell with no value has nothing to copy.  log_probs: (B, K, V + R * C).

        Like every rule, this is also given the history and the state, and edits log_probs in place.
        """
        empty = (memory.copy_word == PAD).unsqueeze(1)  # (B, 1, R * C)
        log_probs[..., self.decoder.words :].masked_fill_(empty, -math.inf)

    def rules(self) -> list[Rule]:
        """What the search may not choose.

        A rule is a function that the search calls before every choice. It forbids an action by
        setting its log-probability to -inf; see search.py.

        Departure: the paper gives only the beam's width. The authors' code also asks for at least
        150 tokens, since every token costs probability and the likeliest text is a very short one.
        """
        long_enough = partial(forbid_early_end, min_length=self.config.min_length)
        return [forbid_specials, self.forbid_empty_cells, long_enough]

    @torch.no_grad()
    def generate(self, batch: Example, rules: Sequence[Rule] = ()) -> list[list[int]]:
        """The likeliest actions that beam search finds for each grid, under any further rules.

        Departure: section 4.2 names both a beam of 5 and greedy search. As in the authors' code,
        the beam is for the text, and greedy search only for testing the two ranking tasks.

        Departure: the authors' code adds up the probabilities of all the ways to write one word.
        We search over actions, so that every copied token has one known source.
        """
        memory, state = self.start(batch, self.encoder(batch))
        return self.search(memory, state, rules)

    def search(self, memory: Memory, state: State, rules: Sequence[Rule]) -> list[list[int]]:
        """Beam search, from the decoder's start."""
        return beam_search(
            self.decoder.predict,
            memory,
            state,
            beams=self.config.beam,
            max_length=self.config.max_length,
            rules=[*self.rules(), *rules],
        )
