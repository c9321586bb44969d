"""Writing in the style of the day.

Extension: a site's writers come and go, and each has regular days. One opens with the teams'
records, another with the arena; one gives every shooting line, another none. The paper's model can
guess the season from who is playing. Ours sees no names, so it is told the month and the weekday.

B games   D width
"""

from torch import Tensor, nn


class Calendar(nn.Module):
    def __init__(self, months: int, width: int) -> None:
        super().__init__()
        self.month = nn.Embedding(max(months, 1), width)
        self.shift = nn.Embedding(max(months, 1) * 7, width)  # such as the Fridays of one March
        for table in (self.month, self.shift):  # so a day with no games in training adds nothing
            nn.init.zeros_(table.weight)

    def forward(self, day: Tensor) -> Tensor:
        """day: (B, 2), as in `Example`.  Returns (B, 1, D)."""
        month, weekday = day.unsqueeze(1).unbind(-1)
        # Each row is seldom used, so it is scaled up to learn as fast as the other weights.
        return 4 * self.month(month) + 2 * self.shift(7 * month + weekday)
