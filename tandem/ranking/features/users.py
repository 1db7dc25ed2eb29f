"""What is known of the user, and how an item compares with the user's latest."""

import math
from bisect import bisect
from typing import NamedTuple

import numpy as np

from tandem.model import trend as counts
from tandem.model.index import ONLY_UNKNOWN
from tandem.model.statistics import USERS
from tandem.numeric.arrays import Array
from tandem.numeric.tiered import FloatRows, Floats, loop
from tandem.ranking.candidates import Candidates, log_minutes
from tandem.ranking.components import Values, feature
from tandem.ranking.context import Context
from tandem.schemas.item_layout import HALF_LIVES
from tandem.schemas.times import SESSION_GAP

OWN_ITEMS = 10  # the user's latest, which a candidate is compared with


class Visit(NamedTuple):
    pause: float  # since the user's last event, as a logarithm
    length: int  # of the last session
    away: int  # since the end of the last session that is over, or 0


def visit_of(context: Context) -> Visit:
    times = context.visited.times[:101].tolist()
    length = next((at for at in range(1, len(times)) if times[at - 1] - times[at] >= SESSION_GAP), len(times))
    before = 0 if context.now - times[0] >= SESSION_GAP else min(length, 100)
    away = max(1, context.now - times[before]) if before < len(times) else 0
    return Visit(log_minutes(context.now - times[0]), min(length, 100), away)


@feature("pause", "history", "session", "knows the last item")
def activity(each: Candidates) -> Values:
    context, visit = each.context, each.context.shared(visit_of)
    return visit.pause, math.log(len(context.visited.items)), math.log(visit.length), context.seeds.last > 0


@feature("items at the last moment", "weight of the last item")
def last_moment(each: Candidates) -> Values:
    weight = float(each.context.visited.ratings[0]) / (abs(each.statistics.scale.usual) or 1)
    return math.log1p(each.context.seeds.last), math.asinh(weight)


@feature("new since the last visit")
def since_last_visit(each: Candidates) -> Values:
    """Roughly the share of the item's events that came since the user's last session.

    It is low for an item that the user could have taken then.
    """
    if not (away := each.context.shared(visit_of).away):
        return 0.0
    row = min(max(bisect(HALF_LIVES, away), 1), len(HALF_LIVES) - 1)
    part = min(max(math.log(away / HALF_LIVES[row - 1]) / math.log(HALF_LIVES[row] / HALF_LIVES[row - 1]), 0), 1)
    weights = np.zeros(counts.COUNTS, np.float32)
    weights[row - 1], weights[row], weights[counts.ALL_TIME] = 1 - part, part, -1
    return np.asarray(weights @ each.log_counts)


@feature(
    "own items' users",
    "own items' trend",
    "users beside own items'",
    "users unlike own items'",
    "appeared apart from the last item",
    "appeared apart from recent items",
    "age over pause",
)
def beside_own_items(each: Candidates) -> Values:
    context, statistics = each.context, each.statistics
    own = context.seeds.items[:OWN_ITEMS] if len(context.seeds.items) else ONLY_UNKNOWN
    rows, pause = statistics.table.take(own), context.shared(visit_of).pause
    hourly = statistics.counts(rows[:3])[counts.HOUR_1].tolist()
    trend = math.log((sum(hourly) / len(hourly) + 0.02) / (statistics.totals[counts.HOUR_1] + 1))
    own_appeared = context.snapshot.first_seen(own, rows)
    return _beside(each.rows, each.appeared, rows, own_appeared, trend, pause, context.now)


@loop
def _beside(
    rows: FloatRows, appeared: Floats, own: FloatRows, own_appeared: Floats, trend: float, pause: float, now: int
) -> Array:
    values, users, own_times = np.empty((len(rows), 7)), 0.0, np.empty(len(own))
    for at in range(len(own)):
        users += math.log(own[at, USERS] + 1) / len(own)
        own_times[at] = own_appeared[at] if own_appeared[at] < now else now
    for at in range(len(rows)):
        beside, time = math.log(rows[at, USERS] + 1) - users, appeared[at] if appeared[at] < now else now
        last = nearest = abs(time - own_times[0])
        for other in own_times:
            nearest = min(nearest, abs(time - other))
        age = log_minutes(now - time)
        values[at] = users, trend, beside, abs(beside), log_minutes(last), log_minutes(nearest), age - pause
    return values.T
