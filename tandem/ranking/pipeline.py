"""How every list is made: sources, features and a scorer; then the rerankers; then reasons and titles.

The commands, the API, the export, learning and evaluation all make their lists here.
"""

import copy
import functools
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from tandem.catalogue.conditions import Condition
from tandem.ranking.answers import Neighbour, Reason, Recommendation, Recommendations, Similar
from tandem.ranking.candidates import Candidates
from tandem.ranking.context import Context
from tandem.ranking.explanations import explain
from tandem.ranking.picks import Pick, Ranked, shortest
from tandem.ranking.pins import pins_in_place
from tandem.ranking.rerankers import rerank, warnings
from tandem.ranking.scorers import Scorer, choose_scorer
from tandem.schemas.measuring import item_key


def rank(context: Context, scorer: Scorer | None = None) -> tuple[list[Pick], Ranked]:
    """The picks of the page that the query asks for, and what the scorer can say about them."""
    query, chosen = context.query, scorer or choose_scorer(context)[1]
    ranked = chosen(context)
    context.end_stage("scorer")

    def rescore(conditions: list[Condition]) -> Iterable[Pick]:
        narrower = copy.copy(context)
        narrower.selection = context.selection.narrowed(*conditions)
        return chosen(narrower).picks

    ordered, ids = rerank(context, ranked.picks, rescore), context.snapshot.index.ids
    if given := set(query.cursor.keys):
        ordered = (each for each in ordered if item_key(ids[each.item]) not in given)
    if query.filters.pin:
        ordered = pins_in_place(context, ordered, query.cursor.place)
    page = (0, None) if query.kind == "rank" else (query.offset, query.offset + query.n)
    picks = list(itertools.islice(ordered, *page))
    context.end_stage("rerankers")
    return picks, ranked


def make_list(context: Context) -> Recommendations | Similar:
    query, snapshot = context.query, context.snapshot
    name, scorer = choose_scorer(context)
    picks, ranked = rank(context, scorer)
    answer: Recommendations | Similar
    if query.kind == "similar":
        neighbours = [Neighbour(snapshot.index.ids[item], score, source=filler) for score, item, filler in picks]
        answer = Similar(query.ids[0], neighbours, known=bool(snapshot.are_known(snapshot.index.find(query.ids))[0]))
    else:
        entries = explain(context, picks, ranked)
        user_id = query.user_id if query.needs_history else None
        answer = Recommendations(user_id, entries + _unscored(context, entries) if query.kind == "rank" else entries)
    describe = ranked.describe or (functools.partial(_all_features, context) if query.explain else None)
    details = describe([each.item for each in picks]) if describe else ()
    for entry, fields in zip(answer.items, details, strict=False):
        for field, value in fields.items():
            setattr(entry, field, value)
    if query.kind == "rank":
        answer.items = answer.items[query.offset : query.offset + query.n]
    _add_titles(context, answer)
    answer.warnings = warnings(context)
    if query.explain:
        answer.scorer = name
        for each in answer.items if isinstance(answer, Recommendations) else ():
            each.sources = each.sources or list(dict.fromkeys(reason.source for reason in each.because))
    context.end_stage("answer")
    return answer


def _all_features(context: Context, items: Sequence[int]) -> list[dict[str, Any]]:
    """For a scorer that uses none, so that a feature can be looked at before a ranker has learned it."""
    if not (len(context.statistics) and len(context.visited.items)):
        return []
    names = tuple(context.components.feature_names(context.snapshot))
    columns = Candidates(context, np.array(items, np.int64)).features(names).T.tolist()
    return [{"features": dict(zip(names, map(shortest, each), strict=True))} for each in columns]


def _unscored(context: Context, scored: Sequence[Recommendation]) -> list[Recommendation]:
    """The caller's other candidates in the order given, and last those that the rules leave out."""
    listed, excluded = {each.item_id for each in scored}, set(context.query.filters.texts("exclude"))
    given = set(context.query.cursor.keys)
    ids = [each for each in context.query.ids if each not in listed and item_key(each) not in given]
    selection = context.selection
    only = None if context.seen is True else selection.only
    allowed = replace(selection, barred=selection.barred[1:], only=only).allows(context.snapshot.index.find(ids))
    kept = [each for each in itertools.compress(ids, allowed) if each not in excluded]
    return [
        *(Recommendation(each, 0.0, "newest", [Reason(None, 0.0, "newest")]) for each in kept),
        *(Recommendation(each, 0.0, "unranked", []) for each in dict.fromkeys(ids) if each not in kept),
    ]


def _add_titles(context: Context, answer: Recommendations | Similar) -> None:
    """An item under embargo keeps its title to itself."""
    catalogue = context.snapshot.catalogue
    if not catalogue.names:
        return
    entries: list[Recommendation | Reason | Neighbour | Similar] = [*answer.items]
    if isinstance(answer, Similar):
        entries.append(answer)
    else:
        entries += [reason for each in answer.items for reason in each.because if reason.item_id is not None]
    items = context.snapshot.index.find(each.item_id or "" for each in entries)
    items[catalogue.are_embargoed(items, context.query.time)] = 0
    titles = catalogue.titles(set(items.tolist()))
    for entry, item in zip(entries, items.tolist(), strict=True):
        entry.title = titles.get(item)
