"""What is known of the item, whoever asks."""

import math

import numpy as np

from tandem.model import trend as counts
from tandem.model.statistics import EVENTS, FIRST_LOG_TREND, TOTAL, USERS
from tandem.numeric.arrays import Array
from tandem.numeric.tiered import FloatRows, Floats, loop
from tandem.ranking.candidates import Candidates, log_minutes
from tandem.ranking.components import Values, feature

_OVER = np.eye(counts.COUNTS)
TRENDS = {  # each a weighted sum of the rows of `Candidates.trend`
    "trend over 2 minutes": _OVER[counts.MINUTES_2],
    "trend over 10 minutes": _OVER[counts.MINUTES_10],
    "trend over 1 hour": _OVER[counts.HOUR_1],
    "trend over 6 hours": _OVER[counts.HOURS_6],
    "trend over 2 days": _OVER[counts.DAYS_2],
    "trend over 30 days": _OVER[counts.DAYS_30],
    "trend at the set half-life": _OVER[counts.YEAR],
    "trend over 7 days": _OVER[counts.DAYS_7],
    "share of all ratings": _OVER[counts.ALL_TIME],
    "rising": _OVER[counts.MINUTES_2] - _OVER[counts.HOUR_1],
    "rising over minutes": _OVER[counts.MINUTES_2] - _OVER[counts.MINUTES_10],
    "rising over days": _OVER[counts.HOUR_1] - _OVER[counts.DAYS_2],
}
_WEIGHTS = np.array([*TRENDS.values()])


@feature(*TRENDS)
def trend(each: Candidates) -> Values:
    return np.asarray(_WEIGHTS @ each.trend)


@feature("fast trend")
def fast_trend(each: Candidates) -> Values:
    return np.asarray(np.log(each.statistics.orders[:, counts.FAST] @ each.counts + 1e-7))


@feature("age", "idle", "mean rating", "events for each user")
def life(each: Candidates) -> Values:
    """`idle` is the time since anyone's last event on the item."""
    site = each.statistics
    usual = site.scale.usual, 1 / (1 - site.repeat_share)
    return _life(each.rows, each.appeared, each.context.now, site.now, site.rates[0], *usual)


@feature("share of the weightiest type", "share of the second type", "share of the third type")
def type_shares(each: Candidates) -> Values:
    """Of the item's users this week, such as those who bought it, beside the site's share."""
    types, totals = slice(counts.FIRST_TYPE, counts.FIRST_TYPE + 3), each.statistics.totals
    if not each.statistics.parameters.trend_types:
        return 0
    usual = (totals[types, None] + 1) / (totals[counts.DAYS_7] + 1)
    return np.asarray(np.log((each.counts[types] / usual + 5) / (each.counts[counts.DAYS_7] + 5)))


@loop
def _life(
    rows: FloatRows, appeared: Floats, now: int, clock: int, rate: float, usual_rating: float, usual_events: float
) -> Array:
    values = np.empty((len(rows), 4))
    for at, row in enumerate(rows):
        last_event = min(max(row[FIRST_LOG_TREND] / rate, 0), clock) if row[USERS] > 0 else appeared[at]
        rating = (row[TOTAL] + 5 * usual_rating) / ((row[USERS] + 5) * (abs(usual_rating) if usual_rating else 1))
        events = math.log((row[EVENTS] + 3 * usual_events) / (row[USERS] + 3))
        values[at] = log_minutes(now - appeared[at]), log_minutes(now - last_event), rating, events
    return values.T
