"""The decorators that turn a plug-in's functions into components of the pipeline."""

import functools
import itertools
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

import numpy as np

from tandem.errors import InputError, MovedError, TandemError, UnreachableError
from tandem.model.waiting import elsewhere
from tandem.numeric.arrays import Array
from tandem.plugins.request import Items, Request
from tandem.ranking.candidates import Candidates
from tandem.ranking.components import PER_SOURCE, Feature, Reranker, Source
from tandem.ranking.context import Context
from tandem.ranking.picks import Pick, items_of
from tandem.schemas.rules import as_texts

T = TypeVar("T")

PER_RERANKING = 100
# The other columns of `export training` and of `to_frame()`.
COLUMNS = {"question", "kind", "in_trial", "user_id", "time", "answers", "item_id", "is_answer"}
COLUMNS |= {"rank", "score", "source", "because", "title", "sources"}

Retrieve = Callable[[Request], Iterable[str | int]]
Compute = Callable[[Request, Items], Any]
Rerank = Callable[[Request, Items], Iterable[str | int]]


def source(name: str, *, most: int = PER_SOURCE) -> Callable[[Retrieve], Source]:
    """Declare a source of candidates. It returns ids, best first, or a dictionary of scores by id.

    The first `most` that the rules allow go to the ranker.

    >>> @source("bargains")
    ... def bargains(request):
    ...     return request.trending(20, where="price<10")
    """
    _check_name("source", name)

    def declare(function: Retrieve) -> Source:
        def retrieve(context: Context) -> tuple[Array, Array]:
            def ids() -> tuple[str, ...]:
                found = function(Request(context))
                in_order = sorted(found, key=found.__getitem__, reverse=True) if isinstance(found, Mapping) else found
                return _ids(in_order)

            items = context.snapshot.index.known(dict.fromkeys(_run(f"source {name!r}", function, ids)))
            return items, 1 / np.arange(1, len(items) + 1)

        return Source((name,), retrieve, most)

    return declare


def feature(name: str) -> Callable[[Compute], Feature]:
    """Declare a feature. It returns a number for each of the items, or one for all. None and NaN count as 0.

    A ranker knows its features by name, so one that changes its meaning needs a new name.

    >>> @feature("weekend")
    ... def weekend(request, items):
    ...     return request.time.weekday() >= 5
    """
    _check_name("feature", name)
    if name in COLUMNS:
        raise InputError(f"A feature cannot be named {name!r}, since a list's entries or the training set have that.")

    def declare(function: Compute) -> Feature:
        def compute(candidates: Candidates) -> Array | float:
            def values() -> Array:
                found = np.asarray(function(Request(candidates.context), items), np.float64)
                if found.shape not in ((), (len(items),)):
                    raise ValueError(f"it gave numbers in the shape {found.shape} for {len(items)} items")
                return found

            items = Items(candidates.context.snapshot, candidates.items)
            return _run(f"feature {name!r}", function, values) if len(items) else 0

        return Feature((name,), compute)

    return declare


def reranker(function: Rerank) -> Reranker:
    """Declare a step for every list. It gets the best 100 items, and returns the ids that stay, in their new order.

    It is called again with the next 100 for as long as the list needs more.

    >>> @reranker
    ... def without_samples(request, items):
    ...     return [each for each in items if not each.startswith("sample-")]
    """

    def new_order(context: Context, items: Items) -> list[str]:
        ids, given = list(dict.fromkeys(_ids(function(Request(context), items)))), set(items)
        if added := [each for each in ids if each not in given]:
            raise ValueError(f"it returned {added[0]!r}, which it was not given")
        return ids

    def rerank(context: Context, picks: Iterator[Pick]) -> Iterator[Pick]:
        while some := list(itertools.islice(picks, PER_RERANKING)):
            items = Items(context.snapshot, items_of(some))
            by_id = dict(zip(items, some, strict=True))
            ids = _run(f"reranker {function.__name__!r}", function, functools.partial(new_order, context, items))
            # The scores stay in their places, so that a client which sorts by score keeps the new order.
            scores = sorted((by_id[each].score for each in ids), reverse=True)
            yield from (by_id[each]._replace(score=score) for each, score in zip(ids, scores, strict=True))

    return Reranker(function.__name__, rerank)


def _ids(returned: Iterable[str | int] | None) -> tuple[str, ...]:
    if returned is None:
        raise TypeError("it returned None, and not ids")
    return as_texts(returned, "An id")


def _check_name(kind: str, name: object) -> None:
    if not (isinstance(name, str) and name):
        raise InputError(f'A {kind} needs a name, as in @{kind}("its name").')


def _run(component: str, function: Callable[..., Any], work: Callable[[], T]) -> T:
    """A plug-in may be slow, so it holds up no other request. A failure names it, and the last of its lines to run."""
    try:
        return elsewhere(work)
    except (UnreachableError, MovedError):
        raise
    except Exception as error:
        code = function.__code__
        lines = [each.lineno for each in traceback.extract_tb(error.__traceback__) if each.filename == code.co_filename]
        place = f"{function.__module__}, line {lines[-1] if lines else code.co_firstlineno}"
        raise TandemError(f"The {component} failed in {place}. {type(error).__name__}: {error}") from error
