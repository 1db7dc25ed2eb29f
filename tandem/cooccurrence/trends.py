"""Reading trend from the item statistics: the site's clock, each item's recent events, and the site's pace."""

import functools

import numpy as np

from tandem.cooccurrence.item_statistics import TREND_COLUMNS, ItemStatistics, half_lives_of
from tandem.cooccurrence.pace import FADING, Pace
from tandem.numeric.arrays import Array
from tandem.schemas.item_layout import FIRST_RATED_AT, HALF_LIVES, USERS
from tandem.schemas.times import DAY, HOUR

FASTEST, FAST, HOURLY, SETTING, WEEKLY = 0, 1, 2, len(HALF_LIVES), len(HALF_LIVES) + 1  # places among the half-lives
ENOUGH_EVENTS = 200  # to tell a site's pace from
SHORTEST_SPAN = HOUR // 6  # the lines of a file without times are dated a microsecond apart
SHORTEST_LIFE = HOUR // 12  # items that seem to come and go faster than this were imported without times
LONGEST_LIFE = 21 * DAY  # items that last longer make a catalogue
SHARE_OF_SITE_AGE = 0.75  # and so do items that are nearly as old as the site
OLDEST_SHARE = 0.1  # a site is as old as the items that have this share of its ratings


class Trends:
    """The trend of the items that the statistics hold at this moment. A column is a place in `half_lives`."""

    def __init__(self, item_stats: ItemStatistics, half_life_hours: float) -> None:
        self.half_lives = half_lives_of(half_life_hours)
        self._table, self._floats, self._latest = item_stats.table, item_stats.floats, item_stats.now
        self._counts: dict[int, Array] = {}

    @functools.cached_property
    def last_rated_at(self) -> Array:
        """Exact for an item with one event in its last minutes, and a few minutes late for a busier one."""
        return np.asarray((self._floats[TREND_COLUMNS[FASTEST]] * HALF_LIVES[FASTEST]).clip(0, self._latest))

    @functools.cached_property
    def now(self) -> int:
        """The site's clock. No item's trend lies beyond it, since the writer holds stray events back."""
        return int(self.last_rated_at.max(initial=0)) or self._latest

    def log_counts(self, column: int) -> Array:
        """Log2 of each item's events, each halved for every half-life since. An item with none has minus infinity."""
        return np.asarray(self._floats[TREND_COLUMNS[column]] - self.now / self.half_lives[column])

    def counts(self, column: int) -> Array:
        if column not in self._counts:
            self._counts[column] = np.exp2(self.log_counts(column).clip(-100, 100))
        return self._counts[column]

    def fading_counts(self, fastest: int) -> Array:
        """Counts at one half-life plus a little of the slower ones, which keep a quiet hour's order sensible."""
        weights = (self.half_lives[fastest] / self.half_lives[:SETTING]) ** FADING
        return np.asarray(sum(weights[column] * self.counts(column) for column in range(fastest, SETTING)))

    @functools.cached_property
    def pace(self) -> Pace:
        """It is news if people turn to items that are young, and younger than the site.

        One event of each item is left out throughout, so that no one user, such as a crawler, can decide it.
        """
        users, first = self._table[USERS], self._table[FIRST_RATED_AT]
        if users.sum() >= ENOUGH_EVENTS and self._is_younger_than(SHORTEST_SPAN):
            return Pace("no times")
        for column in range(HOURLY, SETTING + 1):
            logs = self.log_counts(column)
            items = np.flatnonzero((logs > -6) & (users > 1))
            last = self.last_rated_at[items]
            of_last_event = np.exp2((last - self.now) / self.half_lives[column])
            weights = (np.exp2(logs[items].clip(max=100)) - of_last_event).clip(0)
            if weights.sum() >= ENOUGH_EVENTS:
                age = int(np.quantile((last - first[items]).clip(0), 0.5, weights=weights, method="inverted_cdf"))
                is_news = SHORTEST_LIFE < age < LONGEST_LIFE and not self._is_younger_than(age / SHARE_OF_SITE_AGE)
                return Pace("news" if is_news else "catalogue", age, float(np.average(users[items], weights=weights)))
        return Pace("unknown")

    def _is_younger_than(self, age: float) -> bool:
        """Whether the site is, going by the bulk of its ratings and not by its oldest item."""
        weights = (self._table[USERS] - 1).clip(0)
        return bool(weights @ (self._table[FIRST_RATED_AT] < self.now - age) < OLDEST_SHARE * weights.sum())
