"""The two auxiliary tasks: Li et al., section 3.4.

Number Ranking (NR) sorts each column by value, reading the Column-wise Encoder's vectors.
Importance Ranking (IR) sorts each row by how high each cell stands in its column, reading the
Row-wise Encoder's. Neither is used when writing. They exist for their gradients: a pointer network
can sort the vectors only if the encoder has put the sizes of the numbers into them.

                 PTS      REB      AST
    Thomas       29 (1)   3 (3)    4 (2)       NR sorts PTS as 29, 16, 10, and so each column.
    Crowder      16 (2)   5 (2)    1 (3)       IR sorts Thomas's row by the ranks in brackets,
    Horford      10 (3)   7 (1)    5 (1)       as PTS, AST, REB, and so each row.

The paper calls the rank an "importance score". A small one is important, which is why it speaks of
both descending importance and ascending scores. The largest number ranks first even among fouls.

This file says what is sorted, and by what. The pointer network, eq. 14 and 15, is in pointer.py.

B grids   R rows   C columns   D width   S sets to sort   N items in a set: R for NR, C for IR
"""

from typing import NamedTuple

import torch
from torch import Tensor

from d2t.li_data import Example
from d2t.pointer import PointerNetwork

# The pointer network always sorts in ascending order, so to descend we negate the keys.
SIGN = {"ascending": 1, "descending": -1}


class Sets(NamedTuple):
    """Sets of records, each to be put in ascending order of key.

    Departure: the paper does not say what becomes of names and empty cells. They have no size, so
    only the numeric cells are ranked, and a set with fewer than two is left out.
    """

    items: Tensor  # (S, N, D)  the encoder's vectors
    keys: Tensor  # (S, N)     what to sort by, which the pointer is never shown
    mask: Tensor  # (S, N)     True for the items that are in the set
    example: Tensor  # (S,)       which of the batch each set is from


def number_sets(batch: Example, by_column: Tensor, order: str = "descending") -> list[Sets]:
    """NR: every column of every table, by value.  by_column: (B, R, C, D)."""
    groups = []
    # Each of the three tables gets a `Sets` of its own. The pointer takes as many steps as the
    # largest set that it is given, and the teams' columns need only two.
    for table in range(1, int(batch.table.max()) + 1):
        mask = batch.numeric.mT & (batch.table == table).unsqueeze(1)  # (B, C, R)
        example, column = (mask.sum(dim=-1) > 1).nonzero(as_tuple=True)  # each (S,)
        # Set s is column[s] of grid example[s]. Indexing by both lifts out those S columns whole,
        # with S as the first axis. The other tables' cells come along, and the mask hides them.
        keys = SIGN[order] * batch.number[example, :, column]  # (S, R)
        items = by_column[example, :, column]  # (S, R, D)
        groups.append(Sets(items, keys, mask[example, column], example))
    return groups


def column_ranks(batch: Example) -> Tensor:
    """How many cells of the same table and column are larger; 0 is the best.  (B, R, C)

    Departure: the paper does not rank ties. Here they share a rank: 29, 16, 16, 10 get 0, 1, 1, 3.
    """
    # Axis R is the row being ranked, and axis R' the row that it is compared with. So
    # larger[b, i, k, j] says whether row k has a larger number than row i in column j.
    same_table = batch.table.unsqueeze(2) == batch.table.unsqueeze(1)  # (B, R, R')
    rivals = same_table.unsqueeze(-1) & batch.numeric.unsqueeze(1)  # (B, R, R', C)
    larger = batch.number.unsqueeze(1) > batch.number.unsqueeze(2)  # (B, R, R', C)
    return (rivals & larger).sum(dim=2)


def importance_sets(batch: Example, by_row: Tensor, order: str = "ascending") -> list[Sets]:
    """IR: every row, by each cell's rank in its column.  by_row: (B, R, C, D).

    29 points and 3 rebounds cannot be compared, but "first in points" and "ninth in rebounds" can.
    """
    example, row = (batch.numeric.sum(dim=-1) > 1).nonzero(as_tuple=True)  # each (S,)
    keys = SIGN[order] * column_ranks(batch)[example, row].float()  # (S, C)
    return [Sets(by_row[example, row], keys, batch.numeric[example, row], example)]


def ranking_loss(pointer: PointerNetwork, groups: list[Sets], batch_size: int) -> Tensor:
    """Eq. 16 (NR) and eq. 17 (IR):  -sum_sets sum_t log p(z_t), where z is the right order.

    Departure: the equations sum over the columns, or the rows. The authors' code averages over
    them, and the paper's lambdas belong to that scale, so we take each example's mean.
    """
    # Count each example's sets: if the sets come from examples 0, 0, 1 and 0, this is [3, 1].
    sets_in = torch.cat([sets.example for sets in groups]).bincount(minlength=batch_size)  # (B,)
    # Dividing each set's loss by its example's count of sets, and adding up, gives those means.
    total = pointer.start.new_zeros(())  # a zero on the model's device
    for items, keys, mask, example in groups:
        if len(example):
            losses = pointer.loss(items, keys, mask)  # (S,), the sum over t
            total = total + (losses / sets_in[example]).sum()
    return total / batch_size
