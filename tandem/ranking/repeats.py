"""How a user has come back to each of their own items."""

from typing import NamedTuple

import numpy as np

from tandem.numeric.arrays import Array
from tandem.numeric.hashing import distinct_in_order
from tandem.numeric.tiered import Floats, Ints, loop
from tandem.ranking.context import SAME_MOMENT, Context
from tandem.ranking.picks import BY_REPEATS, Terms
from tandem.schemas.times import DAY, SESSION_GAP
from tandem.schemas.user_layout import NO_TYPE

MOST_EVENTS = 5000
HALF_LIFE = 120 * DAY
PER_MOMENT = 0.8  # an event weighs this much of one at the user's next moment
SESSION_ODDS = 2  # that a repeat during a session is of one of its items
USUAL_EVENTS = 10  # a user's own share of repeats counts for half once they have this many events

# The rows of `Repeats.table`. A place is that of a moment, an instant with events of the user, from the last.
TIMES, LAST_AGE, FIRST_AGE, LAST_PLACE, FIRST_PLACE, DECAYED, BY_PLACE, IN_SESSION, STRONGEST, OF_TYPE = range(10)


class Repeats(NamedTuple):
    items: Array  # the latest first
    table: Array  # a column for each, and a last one of zeros
    rate: float  # how likely the user's next event is to be on one of them

    @property
    def shares(self) -> Array:
        """Without learning: an item comes again as often as it has lately, and most of all if it was just seen."""
        often, just_now = self.table[DECAYED, :-1] ** 1.5 + 0.1 * self.table[BY_PLACE, :-1], self.table[IN_SESSION, :-1]
        weights = often / (often.sum() or 1) + SESSION_ODDS * just_now / (just_now.sum() or 1)
        return np.asarray(weights / (weights.sum() or 1))

    def scores_beside(self, total: float) -> Array:
        """On the scale of new items whose scores add up to `total`."""
        return self.shares * ((total or 1) * self.rate / (1 - self.rate))

    def terms(self, values: Array) -> Terms:
        return Terms(BY_REPEATS, self.items, self.items, values)


def repeats_of(context: Context) -> Repeats:
    events = context.history.events.take(slice(MOST_EVENTS))
    items, places = distinct_in_order(events.items)
    table, repeats, later = _tally(places, *events[1:], len(items), context.now, context.type)
    usual = min(max(context.statistics.repeat_share, 0.02), 0.9)
    return Repeats(items, table, (repeats + USUAL_EVENTS * usual) / (later + USUAL_EVENTS))


@loop
def _tally(
    places: Ints, times: Ints, ratings: Floats, types: Ints, size: int, now: int, wanted: int
) -> tuple[Array, int, int]:
    """Also how many events were repeats, and how many could have been, since they came after the first moment."""
    table = np.zeros((OF_TYPE + 1, size + 1))
    moment = counted = at_moment = taken = 0
    in_session = len(times) > 0 and now - times[0] < SESSION_GAP
    for at in range(len(places)):
        if at and times[at - 1] - times[at] >= SAME_MOMENT:
            moment, at_moment = moment + 1, 0
            in_session = in_session and times[at - 1] - times[at] < SESSION_GAP
        if types[at] != NO_TYPE and ratings[at] < 0:
            continue
        own, age = places[at], np.float64(max(0, now - times[at]))
        table[STRONGEST, own] = max(table[STRONGEST, own], ratings[at])
        table[OF_TYPE, own] += wanted != NO_TYPE and types[at] == wanted
        if not table[TIMES, own]:
            table[LAST_AGE, own], table[LAST_PLACE, own], taken = age, moment, taken + 1
        elif table[FIRST_PLACE, own] == moment:
            continue
        table[TIMES, own] += 1
        table[FIRST_AGE, own], table[FIRST_PLACE, own] = age, moment
        table[DECAYED, own] += np.exp2(-min(age / HALF_LIFE, 20.0))
        by_place = np.exp(min(moment, 200) * np.log(PER_MOMENT))
        table[BY_PLACE, own] += by_place
        table[IN_SESSION, own] += by_place if in_session else 0.0
        counted, at_moment = counted + 1, at_moment + 1
    return table, counted - taken, counted - at_moment
