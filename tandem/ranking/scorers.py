"""Choosing what puts a query's items in order, and the learned ranker's way of doing that."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tandem.errors import InputError
from tandem.model.rankers import Ranker
from tandem.model.statistics import USERS
from tandem.numeric.arrays import Array
from tandem.numeric.hashing import places_in
from tandem.ranking.blend import blend
from tandem.ranking.candidates import Candidates
from tandem.ranking.context import Context
from tandem.ranking.links import Links, alike_edges
from tandem.ranking.mahout import mahout
from tandem.ranking.picks import BY_ATTRIBUTES, Ranked, Terms, shortest
from tandem.ranking.repeats import repeats_of
from tandem.ranking.similar import similar
from tandem.ranking.simple_lists import filled, frequent, recent, summed_similar, trending
from tandem.schemas.events import type_name
from tandem.schemas.ranker import AFTER, NEW, NEXT, ORDER, TYPE, SimpleList
from tandem.schemas.user_layout import NO_TYPE

Scorer = Callable[[Context], Ranked]

LOG_SCORES = -40, 40  # a learned score stays in this range, so that float32 can hold it and those after it

SCORERS: dict[str, Scorer] = {
    "blend": blend,
    "trending": trending,
    "recent": recent,
    "frequent": frequent,
    "similar": summed_similar,
    "mahout": mahout,
    "mahout_boolean": functools.partial(mahout, boolean=True),
}


def choose_scorer(context: Context) -> tuple[str, Scorer]:
    """A name for `explain`, and the scorer."""
    query, scorers = context.query, context.model.scorers
    if query.kind == "similar":
        return "similar items", similar
    if query.scoring == "learned" and not scorers:
        raise InputError("There is no learned ranker yet. Run `tandem learn`, or ask for the scoring `auto`.")
    name = "trending" if query.kind == "trending" else query.scoring or "auto"
    if name in ("auto", "learned", "blend") and not len(context.visited.items):
        name = "trending"
    if name not in ("auto", "learned"):
        return name, SCORERS[name]
    if len(context.page) and not context.statistics.table.column(USERS, context.page).any():
        return "blend", blend  # A ranker has hardly met a page without events. The blend goes by attributes.
    if len(context.page) and ORDER not in scorers and type_name(query.filters.type or "") in context.snapshot.own_pairs:
        return "blend", blend  # Until there are orders enough to learn from, a cart goes by what was bought together.
    return scorer_of(*serving_for(context))


def serving_for(context: Context) -> tuple[str, Ranker | SimpleList]:
    """The most fitting kind of question that the model has learned, and what won its trial."""
    scorers = context.model.scorers
    return next(((kind, scorers[kind]) for kind in question_kinds(context) if kind in scorers), ("", "blend"))


def question_kinds(context: Context) -> list[str]:
    """The kinds of question that the query is, the most fitting first."""
    kinds = [NEXT, NEW] if context.offers_own or context.seen else [NEW]
    if context.type != NO_TYPE:
        kinds.insert(0, TYPE + context.statistics.parameters.types[context.type - 1])
    if len(context.page) > 1 or (len(context.page) and context.type != NO_TYPE):
        return [ORDER, *kinds]
    if len(context.page):  # Where one item seldom follows another, the site's visits are orders.
        return [ORDER, *kinds] if AFTER not in context.model.scorers else kinds if context.offers_own else [AFTER, NEW]
    return kinds


def scorer_of(kind: str, winner: Ranker | SimpleList) -> tuple[str, Scorer]:
    if isinstance(winner, str):
        return winner, SCORERS[winner]
    return f"learned: {kind}", functools.partial(learned, ranker=winner)


def learned(context: Context, ranker: Ranker) -> Ranked:
    """The candidates in the ranker's order, and after them all other items by trend.

    A score is the ranker's estimate of the odds that the user takes that item next.
    """
    candidates = Candidates.retrieve(context, ranker.sources)
    context.end_stage("sources")
    items, features = candidates.items, candidates.features(ranker.features)
    context.end_stage("features")
    scores = np.exp(np.minimum(np.maximum(ranker(features), LOG_SCORES[0]), LOG_SCORES[1]))
    if context.offers_own and "had before" not in ranker.features:  # It met no repeats, so they are judged by formula.
        own = context.shared(repeats_of)
        is_new = places_in(own.items, items) < 0
        items, scores = np.append(items[is_new], own.items), np.append(scores[is_new], own.scores_beside(1.0))

    def terms(picked: Array) -> list[Terms]:
        found = context.shared(Links).terms(picked)
        if "alike items" in ranker.sources and context.selection.only is None and context.snapshot.catalogue.names:
            seeds, others, likeness = alike_edges(context, picked)
            values = likeness / (1 + context.statistics.table.column(USERS, others)) ** 2
            found.append(Terms(BY_ATTRIBUTES, context.seeds.items[seeds], others, values))
        if context.offers_own:
            own = context.shared(repeats_of)
            found.append(own.terms(np.full(len(own.items), 1e9)))
        return found

    def describe(item: int) -> dict[str, Any]:
        if not len(place := np.flatnonzero(candidates.items == item)):
            return {}
        values = map(shortest, features[:, place[0]].tolist())
        sources = [name for name, found in candidates.found_by.items() if item in found]
        return {"sources": sources, "features": dict(zip(ranker.features, values, strict=True))}

    picks = filled(context.picks(items, scores), trending(context).picks)
    return Ranked(picks, terms, functools.partial(map, describe) if context.query.explain else None)
