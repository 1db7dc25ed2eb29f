"""Whether the user has had the item, how often, and whether it is due again. All are 0 for an item that is new."""

from math import log, log1p

import numpy as np

from tandem.model.statistics import EVENTS, USERS
from tandem.numeric.arrays import Array
from tandem.numeric.hashing import places_in
from tandem.numeric.tiered import FloatRows, Ints, loop
from tandem.ranking import repeats as row
from tandem.ranking.candidates import Candidates, log_minutes
from tandem.ranking.components import Values, feature
from tandem.ranking.repeats import repeats_of

NAMES = (
    "had before",
    "times taken",
    "times taken lately",
    "times taken at the last moments",
    "times taken this session",
    "share of the user's own items",
    "share of moments since first taken",
    "time since taken",
    "place in the history",
    "usual interval",
    "overdue",
    "strongest weight given",
    "times of the wanted type",
    "had before, by the user's repeat rate",
    "had before, by the item's repeat rate",
)


@feature(*NAMES)
def repeats(each: Candidates) -> Values:
    if not each.context.offers_own:
        return 0
    own, site = each.context.shared(repeats_of), each.statistics
    usual = abs(site.scale.usual) or 1, 1 / (1 - site.repeat_share)
    return _repeats(own.table, places_in(own.items, each.items), each.rows, own.rate, *usual)


@loop
def _repeats(table: FloatRows, places: Ints, rows: FloatRows, rate: float, rating: float, events: float) -> Array:
    """`rate` is the user's, and the last two are the site's usual rating and its events for each user of an item."""
    values, all_decayed = np.zeros((len(places), len(NAMES))), log(sum(table[row.DECAYED]) + 1e-7)
    for at in range(len(places)):
        own = table[:, places[at]]
        times = own[row.TIMES]
        if times > 0:
            since, decayed = log_minutes(own[row.LAST_AGE]), log(own[row.DECAYED] + 1e-7)
            interval = log_minutes((own[row.FIRST_AGE] - own[row.LAST_AGE]) / max(times - 1, 1))
            values[at] = (
                1.0,
                log1p(times),
                decayed,
                log1p(10 * own[row.BY_PLACE]),
                log1p(10 * own[row.IN_SESSION]),
                decayed - all_decayed,
                log((times + 0.5) / (own[row.FIRST_PLACE] + 2)),
                since,
                log1p(own[row.LAST_PLACE]),
                interval,
                (since - interval) * (times > 1),
                log1p(max(own[row.STRONGEST], 0) / rating),
                log1p(own[row.OF_TYPE]),
                log(rate / (1 - rate)),
                log((rows[at, EVENTS] + 3 * events) / (rows[at, USERS] + 3)),
            )
    return values.T
