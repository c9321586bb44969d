"""A table and its text as tensors: the records of Li et al., section 3.1, and Figure 1.

The paper's input is three tables: the teams, the home players and the visiting players. Here they
are stacked into one *grid*, with a row for each entity. Each cell of the grid is a *record*.

                       column 0    column 1   ...
    row 0   table 1    Celtics     110              a team
    row 1   table 1    Knicks      94               a team
    row 2   table 2    Thomas      29               a home player
    ...

Teams and players have different statistics, so one column of the grid can hold a different type of
record in each table. A table with fewer columns than the widest is padded on the right.

The text is a sequence of *actions*. At each step the decoder either generates a word of its
vocabulary or copies a cell, so both kinds are numbered in one range, words first:

    word w         ->  w
    cell (i, j)    ->  V + i * C + j

The actions come from matching each training text against its grid beforehand. In "Thomas scored
29 points", "Thomas" and "29" are copies, because that row holds them; the rest is generated. With
V = 1000 and C = 22, that "29" is action 1000 + 2 * 22 + 1 = 1045.

R rows   C columns   V words   T steps   M actions that are right at one step
"""

from dataclasses import dataclass

import torch.nn.functional as F
from torch import Tensor

from d2t.batching import Tensors
from d2t.vocab import PAD, START, Vocab


@dataclass
class Vocabularies:
    """What the indices of an `Example` stand for. Their sizes are those of the embeddings.

    "29" has one index among the `values`, which the encoder embeds, and another among the `words`,
    which the decoder embeds. `Example.copy_word` is the link from a cell to its word.
    """

    words: Vocab  # of the texts
    values: Vocab  # r.v
    entities: Vocab  # r.e
    columns: Vocab  # r.t
    features: int  # how many values r.f can take


@dataclass
class Example(Tensors):
    """One grid with its text or, with a leading axis B, a batch.

    Every field is padded with zeros, and PAD is 0. A real `feature` or `number` can be 0 too, so
    ask `present` or `numeric` which cells are real.
    """

    # The four parts of a record, as indices. The last two are the same all along a row.
    value: Tensor  # (R, C)  r.v, such as "29"
    column: Tensor  # (R, C)  r.t, its type, such as PTS
    entity: Tensor  # (R,)    r.e, such as Isaiah Thomas
    feature: Tensor  # (R,)    r.f, such as "at home"

    # How the rows are related.
    # Departure: the paper only draws its graph. As in the authors' code, the edges join team-mates,
    # each player to his team, and the two teams. They go both ways, and no row is joined to itself.
    table: Tensor  # (R,)    which table each row is in, from 1
    edges: Tensor  # (R, R)  the entity graph of Figure 1c: True where two rows are joined

    # The answers to the ranking tasks. The encoder never sees these, only `value`.
    numeric: Tensor  # (R, C)  whether the cell is a number
    number: Tensor  # (R, C)  that number

    # The text. A step has several right actions when its token stands in several cells: if Thomas
    # has 4 assists and 4 fouls, "4" may be a copy of either. The unused places of a step hold PAD.
    copy_word: Tensor  # (R, C)  the cell's value as an index of `words`; PAD if the cell is empty
    actions: Tensor  # (T, M)  ending with END

    @property
    def present(self) -> Tensor:
        """False where the grid is only padded out.  (R, C)"""
        return self.column != PAD

    @property
    def previous(self) -> Tensor:
        """y_{t-1}, which the decoder reads at step t: START, then the text.  (T,)"""
        # The text moves one step to the right: a b END becomes START a b. All the right actions of
        # a step write the same word, so the first one can stand for them.
        return F.pad(self.actions[..., :-1, 0], (1, 0), value=START)
