"""A site's pace, which `Trends` works out and the item statistics keep."""

from typing import Literal, NamedTuple

import numpy as np

from tandem.schemas.item_layout import HALF_LIVES

HALF_LIVES_PER_LIFE = 150
FADING = 1.5  # a half-life that is ten times as long weighs a tenth to this power, which orders a quiet hour's items


class Pace(NamedTuple):
    """How fast a site's items come and go."""

    kind: Literal["unknown", "no times", "catalogue", "news"]
    age: int = 0  # half of the latest events were on items no older than this
    users: float = 1  # the mean number of users of the items of those events

    @property
    def column(self) -> int:
        """The place of the half-life that suits it. That is never the fastest, which is too noisy."""
        return max(1, int(np.abs(np.log(np.array(HALF_LIVES) * HALF_LIVES_PER_LIFE / max(self.age, 1))).argmin()))
