"""Sources, features and rerankers: Tandem's own and those of plug-ins, found by name.

The decorators here are for Tandem's own, which work on arrays. Those in `tandem.plugins` speak of ids and attributes.
"""

import functools
import importlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from tandem.errors import DamagedError, InputError
from tandem.model.content import descriptive_columns
from tandem.model.rankers import Model
from tandem.model.snapshot import Snapshot
from tandem.numeric.arrays import Array
from tandem.ranking.picks import Pick

if TYPE_CHECKING:
    from tandem.ranking.context import Context

OWN_MODULES = ("sources", "features.items", "features.users", "features.links", "features.repeats", "features.content")
PER_SOURCE = 35
OF = " in "  # joins the name of a feature to that of the column which it is about

Retrieved = tuple[Array, Array]
Values = Array | float | tuple[Array | float, ...]


@dataclass(frozen=True, eq=False)
class Source:
    names: tuple[str, ...]
    retrieve: Callable[["Context"], Retrieved]
    most: int


@dataclass(frozen=True, eq=False)
class Feature:
    names: tuple[str, ...]
    compute: Callable[..., Values]
    per_column: bool = False


@dataclass(frozen=True, eq=False)
class Reranker:
    name: str
    rerank: Callable[["Context", Iterator[Pick]], Iterable[Pick]]


def source(*names: str, most: int = PER_SOURCE) -> Callable[[Callable[["Context"], Retrieved]], Source]:
    """Declare a source of candidates, of which the `most` best that the rules allow go to the ranker.

    It returns an array of items and one of scores above 0, with a row for each of the names.
    """
    return lambda retrieve: Source(names, retrieve, most)


def feature(*names: str, per_column: bool = False) -> Callable[[Callable[..., Values]], Feature]:
    """Declare a feature, which returns a number for each candidate, or one for all. With several names, one row each.

    A stored ranker knows its features by name, so one that changes its meaning needs a new name. A feature
    `per_column` is also given the name of each attribute that describes the site's items.
    """
    return lambda compute: Feature(names, compute, per_column)


class Components:
    def __init__(self, plugins: Sequence[str] = ()) -> None:
        self.sources: dict[str, Source] = {}
        self.features: dict[str, Feature] = {}
        self.rerankers: list[Reranker] = []
        self._for_columns: dict[tuple[Feature, str], Feature] = {}
        for module in (*(f"tandem.ranking.{each}" for each in OWN_MODULES), *dict.fromkeys(plugins)):
            for each in _declared_in(module):
                self._add(each, module)

    def feature_names(self, snapshot: Snapshot) -> list[str]:
        """All that there are for a site."""
        columns = descriptive_columns(snapshot)
        of_columns = [name + OF + each for each in columns for name, own in self.features.items() if own.per_column]
        return [name for name, own in self.features.items() if not own.per_column] + of_columns

    @functools.lru_cache(64)  # noqa: B019
    def sources_for(self, names: tuple[str, ...]) -> list[tuple[Source, Array]]:
        """The functions that give the named sources, each with those of its rows that are wanted."""
        sources = dict.fromkeys(map(self.sources.__getitem__, names))
        return [(each, np.flatnonzero(np.isin(each.names, names))) for each in sources]

    @functools.lru_cache(64)  # noqa: B019
    def features_for(self, names: tuple[str, ...]) -> tuple[list[Feature], Array, int]:
        """The functions that give the named features, each feature's row among all that they give, and how many."""
        features = list(dict.fromkeys(map(self._feature, names)))
        rows = [name for each in features for name in each.names]
        return features, np.array([rows.index(name) for name in names], np.int64), len(rows)

    def check(self, model: Model) -> None:
        for ranker in (each for each in model.scorers.values() if not isinstance(each, str)):
            lacking = [f"source {name!r}" for name in ranker.sources if name not in self.sources]
            lacking += [f"feature {name!r}" for name in ranker.features if not self._has_feature(name)]
            if lacking:
                raise DamagedError(
                    f"The model {model.version} needs the {lacking[0]}, which this process lacks. If it is a"
                    " plug-in's, add that to ranking.plugins. Otherwise it is of another version of Tandem."
                )

    def _has_feature(self, name: str) -> bool:
        general = self.features.get(name.partition(OF)[0])
        return name in self.features or (general is not None and general.per_column)

    def _feature(self, name: str) -> Feature:
        if name in self.features:
            return self.features[name]
        stem, _, column = name.partition(OF)
        general = self.features[stem]
        names, compute = tuple(each + OF + column for each in general.names), general.compute
        return self._for_columns.setdefault((general, column), Feature(names, lambda each: compute(each, column)))

    def _add(self, component: Source | Feature | Reranker, module: str) -> None:
        if isinstance(component, Reranker):
            self.rerankers += [component] * (component not in self.rerankers)
            return
        known: dict[str, Any] = self.sources if isinstance(component, Source) else self.features
        for name in component.names:
            if known.setdefault(name, component) is not component:
                raise InputError(f"The plug-in {module} declares {name!r}, and that name is taken.")


def _declared_in(module: str) -> list[Source | Feature | Reranker]:
    try:
        values = vars(importlib.import_module(module)).values()
    except Exception as error:
        advice = ". Install it, or put its folder in PYTHONPATH." * isinstance(error, ModuleNotFoundError)
        raise InputError(
            f"The plug-in {module} in ranking.plugins cannot be imported. {type(error).__name__}: {error}{advice}"
        ) from error
    if not (declared := [each for each in values if isinstance(each, Source | Feature | Reranker)]):
        raise InputError(f"The plug-in {module} in ranking.plugins declares no source, feature or reranker.")
    return declared
