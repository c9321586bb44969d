"""The two auxiliary tasks: Li et al., section 3.4.

Number Ranking (NR) sorts each column by value, reading the column encoder's vectors.
Importance Ranking (IR) sorts each row by how high each cell stands in its column, reading the
row encoder's. Neither is used to write. They exist for their gradients, which force the encoder
to know what is large.

B games   R rows   C columns   D width   S sets to sort   N items in a set
"""

from typing import NamedTuple

import torch
from torch import Tensor

from d2t.pointer import PointerNetwork
from d2t.table_data import HOME_PLAYERS, TEAMS, VISITING_PLAYERS, Example
from d2t.table_encoder import column_ranks

SIGN = {"ascending": 1, "descending": -1}  # Table 7 tries each task both ways


class Sets(NamedTuple):
    """Sets of records to put in ascending order of key. Only numbers are ranked."""

    items: Tensor  # (S, N, D)
    keys: Tensor  # (S, N)
    mask: Tensor  # (S, N)
    game: Tensor  # (S,)  the game that each set is from


def number_sets(batch: Example, by_column: Tensor, order: str = "descending") -> list[Sets]:
    """NR: every column of each of the three tables, by value."""
    groups = []
    # The teams' table is a group of its own, to spare its two rows the players' padding.
    for tables in ([TEAMS], [HOME_PLAYERS, VISITING_PLAYERS]):
        in_table = torch.stack([batch.table == table for table in tables], dim=1)  # (B, ., R)
        mask = batch.numeric.mT.unsqueeze(1) & in_table.unsqueeze(2)  # (B, ., C, R)
        game, table, column = (mask.sum(dim=-1) > 1).nonzero(as_tuple=True)  # each (S,)
        keys = SIGN[order] * batch.number[game, :, column]
        groups.append(Sets(by_column[game, :, column], keys, mask[game, table, column], game))
    return groups


def importance_sets(batch: Example, by_row: Tensor, order: str = "ascending") -> list[Sets]:
    """IR: every row. Points and rebounds cannot be compared, but their ranks can."""
    game, row = (batch.numeric.sum(dim=-1) > 1).nonzero(as_tuple=True)  # each (S,)
    keys = SIGN[order] * column_ranks(batch)[game, row].float()
    return [Sets(by_row[game, row], keys, batch.numeric[game, row], game)]


def ranking_loss(pointer: PointerNetwork, groups: list[Sets], games: int) -> Tensor:
    """Eq. 16 (NR) and eq. 17 (IR):  -sum_sets sum_t log p(z_t).

    Departure: the equations sum over columns, or rows. The authors' code averages over them,
    and the paper's lambdas belong to that scale, so we take each game's mean.
    """
    sets_in_game = torch.cat([sets.game for sets in groups]).bincount(minlength=games)  # (B,)
    total = pointer.start.new_zeros(())
    for items, keys, mask, game in groups:
        if len(game):
            total = total + (pointer.loss(items, keys, mask) / sets_in_game[game]).sum()
    return total / games
