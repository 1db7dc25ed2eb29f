"""The orders by trend. Each is a weighted sum of an item's users at several half-lives."""

import numpy as np

from tandem.cooccurrence.pace import FADING, Pace
from tandem.numeric.arrays import Array
from tandem.schemas.item_layout import HALF_LIVES, WEEK
from tandem.schemas.parameters import TREND_TYPES, ModelParameters
from tandem.schemas.times import HOUR

# An item's counts: one for each half-life, a week's for each type of event that has a trend, and last all its users.
MINUTES_2, MINUTES_10, HOUR_1, HOURS_6, DAYS_2, DAYS_30, YEAR, DAYS_7, FIRST_TYPE = range(9)
ALL_TIME = FIRST_TYPE + TREND_TYPES
COUNTS = ALL_TIME + 1

# The orders. Rankers know the first two, which are the same on every site. The next suits the site's pace, and is the
# blend's. The site's own trend is that too until a half-life is learned. Then there is one for each type.
FAST, SLOW, BY_PACE, TREND, FIRST_TYPE_ORDER = range(5)
PRIOR = -1  # what the blend gives an item that none of the user's leads to

OLD_USER = 0.05  # in a slow trend, what a user still weighs after any time
ENOUGH_EVENTS = 2000  # for the count at a half-life to be half trusted
STEADY_USERS = 10  # in a half-life, for a usual article. With fewer, trend is mostly chance and must look further back

PRIOR_USERS = 50  # On a news site, trend is worth as much as this many users in common with one of the user's items,
UNTRIED_USERS = 10  # and an item counts as read by this many more, so that a click or two do not make it look rising.
CATALOGUE_PRIOR = 0.06  # In a catalogue it is worth this share of a rating's vote,
SHRINKAGE = 30  # and an item with this many users scores half of what its similarities say.


def half_lives_of(parameters: ModelParameters) -> Array:
    return np.array([*HALF_LIVES, parameters.half_life_hours * HOUR, *[WEEK] * (1 + TREND_TYPES)])


def orders_of(parameters: ModelParameters, pace: Pace, half_life: int, totals: Array) -> Array:
    """A column of weights for each order. `half_life` is the one that learning found best, or 0."""
    half_lives, orders = half_lives_of(parameters), np.zeros((COUNTS, FIRST_TYPE_ORDER + len(parameters.trend_types)))

    def fading(fastest: float, columns: int, stretch: float = 1) -> Array:
        own = half_lives[:columns]
        weights = np.where(own >= fastest, np.minimum(1, stretch * fastest / own) ** FADING, 0)
        return np.concatenate([weights, np.zeros(ALL_TIME - columns), [1e-12]])

    orders[:, FAST] = fading(half_lives[MINUTES_10], YEAR)
    orders[[DAYS_30, YEAR, ALL_TIME], SLOW] = 1, 1, OLD_USER
    if pace.kind == "news":
        users = pace.users * half_lives[pace.column] / pace.age
        orders[:, BY_PACE] = fading(half_lives[pace.column], FIRST_TYPE, max(1, STEADY_USERS / users) ** 0.5)
    else:  # an item's share of the week, the month and the year, each as far as it has events enough
        orders[[DAYS_7, DAYS_30, YEAR], BY_PACE] = 1 / (totals[[DAYS_7, DAYS_30, YEAR]] + ENOUGH_EVENTS)
        orders[ALL_TIME, BY_PACE] = OLD_USER * orders[YEAR, BY_PACE]
    orders[:, TREND] = fading(half_life, FIRST_TYPE) if half_life else orders[:, BY_PACE]
    for at in range(len(parameters.trend_types)):  # Items without such an event follow the others, by trend.
        orders[:, FIRST_TYPE_ORDER + at] = 1e-9 * orders[:, TREND] / (orders[:, TREND] @ totals or 1)
        orders[FIRST_TYPE + at, FIRST_TYPE_ORDER + at] = 1
    return orders


def size_factor(users: Array, pace: Pace) -> Array:
    """It holds back much-read items on a news site, and little-rated ones in a catalogue."""
    return np.asarray((users + UNTRIED_USERS) ** -0.5 if pace.kind == "news" else users / (users + SHRINKAGE))


def prior_of(trend: Array, users: Array, pace: Pace) -> Array:
    weight = PRIOR_USERS / pace.users if pace.kind == "news" else CATALOGUE_PRIOR
    return np.asarray(weight * trend * size_factor(users, pace))
