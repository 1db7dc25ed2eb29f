"""What leads from a user's items to others. The blend, and most sources and features, are made from this."""

import numpy as np

from tandem.model.content import alike, likeness
from tandem.model.neighbours import NO_EDGES, Edges
from tandem.model.statistics import USERS
from tandem.model.trend import ALL_TIME
from tandem.numeric.arrays import Array
from tandem.numeric.hashing import distinct_in_order, places_in
from tandem.numeric.tiered import Floats, Ints, ShortInts, loop
from tandem.ranking.context import Context
from tandem.ranking.picks import BY_RATINGS, BY_TEXT, BY_TRANSITIONS, Terms
from tandem.schemas.item_layout import FOLLOWER_HALF_LIFE

# A trained ranker depends on all of these.
SEEDS, FOLLOWED_SEEDS, TEXT_SEEDS, ALIKE_SEEDS = 100, 10, 3, 8  # how many of the user's latest items are used
OLD_VOTE = 0.1  # what an item's vote weighs besides its recency
FEW_STEPS = 3.0  # a few transitions count for less than many
FEW_USERS = 5.0
REACH = 300

# The signals in `Links.near`: sums of similarities from the last, the recent and all seeds, the share of the seeds that
# list the item, its votes, its highest similarity, and the share of the recent seeds' users who had it too.
NEAR_LAST, NEAR_RECENT, NEAR_ALL, LISTED_BY, VOTES, NEAREST, SHARED_RECENT, SHARED_LAST = range(8)
# In `Links.followed`: shares of the last hours' steps, the users who ever took the step, and shares of those.
LAST_LATELY, RECENT_LATELY, LAST_EVER, RECENT_EVER = range(4)


class Links:
    """The signals have a row for each of `items`, and a last one of zeros. An edge leads to such a row."""

    def __init__(self, context: Context, depth: int = SEEDS, pairs: str = "") -> None:
        """`pairs` names a type of event whose own pairs give the neighbours."""
        neighbours, seeds = context.snapshot.own_pairs.get(pairs, context.snapshot.neighbours), context.seeds
        statistics = context.statistics
        self.seeds, self.recency, self.last = seeds.items[:depth], seeds.recency[:depth], min(depth, seeds.last)
        lists = neighbours.lists(self.seeds)
        similar, shared = neighbours.similar(self.seeds, lists)
        followers, log_trends = neighbours.followers(lists[: max(FOLLOWED_SEEDS, min(self.last, 3 * FOLLOWED_SEEDS))])
        fitted, texts = neighbours.fitted(lists), _text_neighbours(context, self.seeds, self.recency)

        self.items, places = distinct_in_order(np.concatenate([similar[1], followers[1], fitted[1], texts[1]]))
        size, end, placed = len(self.items) + 1, 0, []
        for own_seeds, _, weights in similar, followers, fitted, texts:
            placed.append(Edges(own_seeds, places[end : (end := end + len(own_seeds))], weights))
        self.similar, self.followers, self.fitted, self.texts = placed
        self.counts = statistics.counts(statistics.table.take(self.items))

        own_users, full = statistics.table.column(USERS, self.seeds), statistics.parameters.neighbours
        self.near, self.votes = _near(*self.similar, shared, own_users, self.recency, self.last, full, size)
        self.followed, self.steps, self.recent_steps = _followed(
            *self.followers, log_trends, statistics.now / FOLLOWER_HALF_LIFE, self.recency, self.last, size
        )
        zeros: Array = np.zeros(size)
        self.fitted_votes, self.ease, self.text = zeros[:0], zeros, zeros
        if len(fitted.seeds):
            self.fitted_votes = fitted.weights * (OLD_VOTE + self.recency)[fitted.seeds]
            self.ease = np.bincount(self.fitted.items, self.fitted_votes, size)
        if len(texts.seeds):
            self.text = np.bincount(self.texts.items, texts.weights, size)

    def terms_of(self, origin: int, edges: Edges, values: Array) -> Terms:
        return Terms(origin, self.seeds[edges.seeds], self.items[edges.items], values)

    def terms(self, picked: Array) -> list[Terms]:
        """What each of the user's items does for some items. A learned score is explained in these proportions."""
        places, ones = places_in(picked, self.items), np.ones(len(self.seeds))

        def of(origin: int, edges: Edges, values: Array, factors: Array) -> Terms:
            return Terms(origin, *_leading_to(picked, places, self.seeds, factors, edges.seeds, edges.items, values))

        terms = [
            of(BY_RATINGS, self.similar, self.similar.weights, self.recency),
            of(BY_TRANSITIONS, self.followers, self.steps, ones),
        ]
        if len((fitted := self.fitted).items):
            terms.append(of(BY_RATINGS, fitted, fitted.weights, self.recency))
        if len((texts := self.texts).items):
            terms.append(of(BY_TEXT, texts, texts.weights / (1 + self.counts[ALL_TIME, texts.items]), ones))
        return terms


def alike_items(context: Context) -> Array:
    """The items that share attributes or words with the user's latest."""
    return alike(context.snapshot, context.seeds.items[:ALIKE_SEEDS], REACH)


def summed_likeness(context: Context) -> Array:
    """How like the user's latest items each of `alike_items` is."""
    seeds, weights = _alike_seeds(context)
    return np.asarray(likeness(context.snapshot, seeds, weights[None], context.shared(alike_items))[0])


def alike_edges(context: Context, among: Array | None = None) -> Edges:
    """Each seed's part in the likeness of `alike_items`, or of those among some items."""
    (seeds, weights), items = _alike_seeds(context), context.shared(alike_items)
    if among is not None and not len(items := items[places_in(among, items) >= 0]):
        return NO_EDGES
    parts = likeness(context.snapshot, seeds, np.diag(weights), items)
    rows, places = parts.nonzero()
    return Edges(rows, items[places], parts[rows, places])


def _alike_seeds(context: Context) -> tuple[Array, Array]:
    weights = context.seeds.recency[:ALIKE_SEEDS]
    return context.seeds.items[:ALIKE_SEEDS], weights / (weights.sum() or 1)


def _text_neighbours(context: Context, seeds: Array, weights: Array) -> Edges:
    """Weighted between 0 and 1, by rank, because scores have no scale that holds from one article to the next."""
    snapshot = context.snapshot
    if not (snapshot.catalogue.articles.attributes and len(seeds)):
        return NO_EDGES
    ids, weights = snapshot.index.names(seeds[:TEXT_SEEDS]), weights[:TEXT_SEEDS] / weights[:TEXT_SEEDS].max()
    related, found = snapshot.catalogue.articles.related(ids), []
    for seed, article in enumerate(ids):
        items = snapshot.index.known(related.get(article, ()))
        items = items[snapshot.catalogue.are_available(items, context.query.time)]
        found.append((np.full(len(items), seed), items, weights[seed] / np.sqrt(1 + np.arange(len(items)))))
    return Edges(*map(np.concatenate, zip(*found, strict=True)))


@loop
def _near(
    seeds: Ints,
    places: Ints,
    weights: Floats,
    shared: ShortInts,
    own_users: Floats,
    recency: Floats,
    last: int,
    full: int,
    size: int,
) -> tuple[Array, Array]:
    """Each seed has one vote, shared out by how far a neighbour stands above the weakest of a `full` list.

    In dense data all of a popular item's neighbours are about as similar, and plain sums favour what everyone has.
    """
    sums, votes, first = np.zeros((size, SHARED_LAST + 1)), np.empty(len(seeds)), 0
    while first < len(seeds):
        seed, end, weakest, total = seeds[first], first, weights[first], 0.0
        while end < len(seeds) and seeds[end] == seed:
            weakest = min(weakest, weights[end])
            end += 1
        weakest *= 0.999 if end - first >= full else 0.0  # so that equals keep a share
        for at in range(first, end):
            total += (weights[at] - weakest) ** 2
        per_vote, per_user = (OLD_VOTE + recency[seed]) / total, recency[seed] / (own_users[seed] + FEW_USERS)
        per_seed = 1 / len(recency)
        for at in range(first, end):
            place, weight = places[at], weights[at]
            votes[at] = (weight - weakest) ** 2 * per_vote
            sums[place, NEAR_RECENT] += weight * recency[seed]
            sums[place, NEAR_ALL] += weight * per_seed
            sums[place, LISTED_BY] += per_seed
            sums[place, VOTES] += votes[at]
            sums[place, NEAREST] = max(sums[place, NEAREST], weight)
            sums[place, SHARED_RECENT] += shared[at] * per_user
            if seed < last:
                sums[place, NEAR_LAST] += weight / last
                sums[place, SHARED_LAST] += shared[at] / last
        first = end
    return sums, votes


@loop
def _followed(
    seeds: Ints, places: Ints, users: ShortInts, log_trends: Floats, faded: float, recency: Floats, last: int, size: int
) -> tuple[Array, Array, Array]:
    """Besides the sums, each edge's share of its seed's steps, ever and lately, times the seed's weight."""
    sums, steps, lately = np.zeros((size, RECENT_EVER + 1)), np.empty(len(seeds)), np.empty(len(seeds))
    totals = np.full((2, len(recency)), FEW_STEPS)
    for at in range(len(seeds)):
        lately[at] = np.exp2(min(max(log_trends[at] - faded, -60.0), 60.0))
        totals[0, seeds[at]] += users[at]
        totals[1, seeds[at]] += lately[at]
    for at in range(len(seeds)):
        seed, place = seeds[at], places[at]
        steps[at] = users[at] * recency[seed] / totals[0, seed]
        lately[at] *= recency[seed] / totals[1, seed]
        sums[place, RECENT_EVER] += steps[at]
        sums[place, RECENT_LATELY] += lately[at]
        if seed < last:
            sums[place, LAST_EVER] += users[at] / last
            sums[place, LAST_LATELY] += lately[at] / last
    return sums, steps, lately


@loop
def _leading_to(
    picked: Ints, pick_of: Ints, own: Ints, factors: Floats, seeds: Ints, places: Ints, values: Floats
) -> tuple[Array, Array, Array]:
    """Of the edges that raise a picked item: the user's item, the picked one, and the value times the seed's factor."""
    causes, items, products = np.empty(len(seeds), np.int64), np.empty(len(seeds), np.int64), np.empty(len(seeds))
    count = 0
    for at in range(len(seeds)):
        if pick_of[places[at]] >= 0 and values[at] > 0:
            causes[count], items[count] = own[seeds[at]], picked[pick_of[places[at]]]
            products[count] = values[at] * factors[seeds[at]]
            count += 1
    return causes[:count], items[:count], products[:count]
