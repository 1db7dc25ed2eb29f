"""The blend: one fixed formula over neighbours, transitions, text, attributes, repeats and trend."""

import heapq
import itertools

import numpy as np

from tandem.model.neighbours import Edges
from tandem.model.statistics import STORED_AS, USERS
from tandem.model.trend import ALL_TIME, BY_PACE, DAYS_7, FIRST_TYPE, FIRST_TYPE_ORDER, PRIOR, size_factor
from tandem.numeric.arrays import Array
from tandem.numeric.hashing import distinct_in_order, places_in
from tandem.ranking.context import MOST_SEEDS, Context
from tandem.ranking.links import OLD_VOTE, Links, alike_edges
from tandem.ranking.picks import BY_ATTRIBUTES, BY_RATINGS, BY_TEXT, BY_TRANSITIONS, Ranked, Terms
from tandem.ranking.repeats import repeats_of
from tandem.ranking.simple_lists import by_trend, trending, unrated
from tandem.ranking.sources import order_of
from tandem.schemas.times import DAY
from tandem.schemas.user_layout import NO_TYPE

NEWS_SEEDS = 20
TRANSITIONS = {True: 1.5, False: 0.1}  # as a share of all the other scores together, on a news site and on any other
TEXT = 0.7  # the most that a little-read item gets for its text or attributes, as a share of the best score
TEXT_HALF_LIFE = DAY  # on a news site
FULL_VOTES = 30  # Outside news, the prior counts in full beside a history with this many votes.
NEW_ITEM = 20  # Attributes count so many times as much for an item that has no neighbours at all.
BESIDE_PAGE = 0.5  # Outside news, all of the history together has this many votes beside the page's items.
FEW_NEIGHBOURS = 20  # Attributes help out where the user's last items have fewer than this.


def blend(context: Context) -> Ranked:
    """Items that none of the user's leads to have only the prior, and fill the list."""
    statistics, is_news = context.statistics, context.statistics.pace.kind == "news"
    is_cart = len(context.page) and context.type != NO_TYPE  # It goes by what was bought together, if that is kept.
    pairs = statistics.parameters.types[context.type - 1] if is_cart else ""
    links = context.shared(Links, NEWS_SEEDS if is_news else MOST_SEEDS, pairs)
    context.end_stage("sources")
    focus = np.ones(len(links.seeds))
    if len(context.page) and not is_news:
        focus[links.last :] = BESIDE_PAGE / max(1, float((OLD_VOTE + links.recency[links.last :]).sum()))
    gains = _gains(context, links, is_news)
    edges = _by_recency(links) if is_news else _prefer_fitted(context, links)
    votes = edges.weights * focus[edges.seeds] * gains[edges.items]
    terms = [links.terms_of(BY_RATINGS, edges, votes)]

    # The prior is a share of what the history says, or else it would drown a session's two or three items.
    doubt = 1.0 if is_news else min(1.0, float((OLD_VOTE + links.recency) @ focus) / FULL_VOTES) or 1.0
    priors = doubt * statistics.heads[PRIOR].scores
    new = np.bincount(edges.items, votes, len(links.items)) * (places_in(context.visited.items, links.items) < 0)
    total, best = float(new.clip(0).sum() + priors.sum()), float(max(new.max(initial=0), priors.max(initial=0))) or 1
    if context.in_session or not is_news:
        sources, followers, _ = links.followers
        steps = links.recent_steps * (sources < links.last) if is_news else links.steps * focus[sources]
        weight = TRANSITIONS[is_news] * total / max(1, links.last)
        terms.append(links.terms_of(BY_TRANSITIONS, links.followers, weight * steps * (gains[followers] > 0)))
    terms += _by_content(context, links, TEXT * best, is_news)
    if context.offers_own:
        repeats = context.shared(repeats_of)
        terms = [each._replace(values=each.values * (places_in(repeats.items, each.items) < 0)) for each in terms]
        terms.append(repeats.terms(repeats.scores_beside(sum(each.values.clip(0).sum() for each in terms) + total)))

    items, places = distinct_in_order(np.concatenate([each.items for each in terms]))
    sums = np.bincount(places, np.concatenate([each.values for each in terms]), len(items))
    if not sums.any():
        return trending(context)
    scored = context.picks(items, sums + doubt * statistics.scores(PRIOR, items))
    by_prior = (each._replace(score=doubt * each.score) for each in by_trend(context, PRIOR))
    picks = heapq.merge(scored, by_prior, key=lambda pick: -pick.score)
    return Ranked(itertools.chain(picks, unrated(context)), lambda _: terms)


def _gains(context: Context, links: Links, is_news: bool) -> Array:
    """What each linked item's votes are multiplied by."""
    statistics, counts = context.statistics, links.counts
    gains = size_factor(counts[ALL_TIME].astype(np.float64), statistics.pace)
    if is_news:
        gains *= statistics.orders[:, BY_PACE] @ counts
    if (order := order_of(context)) >= FIRST_TYPE_ORDER:  # by the share of the item's users who did that
        of_type, totals = FIRST_TYPE + order - FIRST_TYPE_ORDER, statistics.totals
        gains *= (counts[of_type] * (totals[DAYS_7] + 1) / (totals[of_type] + 1) + 10) / (counts[DAYS_7] + 10)
    return gains


def _by_recency(links: Links) -> Edges:
    return links.similar._replace(weights=links.similar.weights * links.recency[links.similar.seeds])


def _prefer_fitted(context: Context, links: Links) -> Edges:
    """EASE's weights where the fit has them, and live votes for newer items.

    Both are brought to the larger one's scale. On a small site the penalty shrinks EASE's, and the prior would win.
    """
    live, fitted = links.similar._replace(weights=links.votes), links.fitted._replace(weights=links.fitted_votes)
    if not len(fitted.items):
        return live
    has_fit = np.bincount(fitted.seeds, minlength=len(links.seeds))[live.seeds] > 0
    ratio = (fitted.weights.clip(0).sum() or 1) / (live.weights[has_fit].sum() or 1)
    is_newer = context.statistics.table.column(STORED_AS, links.items) >= context.snapshot.neighbours.fitted_below
    newer = ~has_fit | is_newer[live.items]
    return Edges(
        np.concatenate([fitted.seeds, live.seeds[newer]]),
        np.concatenate([fitted.items, live.items[newer]]),
        np.concatenate([fitted.weights / min(ratio, 1), live.weights[newer] * max(ratio, 1)]),
    )


def _by_content(context: Context, links: Links, most: float, is_news: bool) -> list[Terms]:
    """As an item gains users, its counts take over."""
    texts = links.texts._replace(items=links.items[links.texts.items])
    neighbours = links.similar.seeds.searchsorted(max(1, links.last))
    is_sparse = neighbours < FEW_NEIGHBOURS * max(1, links.last)
    wanted = is_sparse and not len(texts.items) and context.snapshot.catalogue.names
    origin, edges = (BY_ATTRIBUTES, context.shared(alike_edges)) if wanted else (BY_TEXT, texts)
    if not len(edges.items):
        return []
    values: Array = most * edges.weights / (1 + context.statistics.table.column(USERS, edges.items))
    if wanted and not neighbours:  # Nothing else is known of the last items.
        values = np.where(edges.seeds < links.last, NEW_ITEM * most * edges.weights, values)
    if is_news:
        published = np.nan_to_num(context.snapshot.appeared(edges.items), nan=context.now)
        values *= np.exp2((published - max(context.now, published.max())).clip(-50 * TEXT_HALF_LIFE) / TEXT_HALF_LIFE)
    return [Terms(origin, links.seeds[edges.seeds], edges.items, values)]
