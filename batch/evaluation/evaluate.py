"""Tandem's accuracy on a file, beside the lists that it has to beat."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pyarrow as pa
from msgspec import Struct

from tandem.batch.evaluation.metrics import Metrics
from tandem.batch.evaluation.replay import replay
from tandem.batch.evaluation.splits import TEST_SHARE, Split, split_at_random, split_by_time, time_at
from tandem.errors import InputError
from tandem.schemas.times import SECOND
from tandem.settings import Settings

log = logging.getLogger(__name__)

LABELS = {"tandem": "Tandem", "frozen": "Frozen at midnight", "trending": "Trending", "popularity": "Popularity"}
METRIC_LABELS = {"hit_rate": "Hit rate", "precision": "Precision", "ndcg": "NDCG", "mrr": "MRR", "coverage": "Coverage"}


@dataclass(frozen=True)
class Protocol:
    split: Literal["time", "random"] | None = None  # None: by time, if the file has times
    n: int = 10
    start: int | None = None
    end: int | None = None
    refresh_minutes: float = 10
    questions: int = 10_000
    seed: int = 0

    @property
    def refresh(self) -> int:
        return max(1, round(self.refresh_minutes * 60 * SECOND))

    def kind(self, events: pa.Table) -> Literal["time", "random"]:
        if not len(events):
            raise InputError("There are no ratings to evaluate.")
        if self.split is None and time_at(events, 1) - time_at(events, 0) < self.refresh:
            log.info("The file's times span less than one refresh of the model, so the split is random")
            return "random"
        return self.split or "time"

    def test_span(self, events: pa.Table) -> tuple[int, int]:
        start = time_at(events, 1 - TEST_SHARE) if self.start is None else self.start
        return start, time_at(events, 1) + 1 if self.end is None else self.end

    def apply(self, events: pa.Table, kind: str) -> Split:
        if kind == "random":
            return split_at_random(events, self.questions, self.seed)
        return split_by_time(events, *self.test_span(events), self.refresh, self.questions, self.seed)


class Evaluation(Struct):
    split: str
    n: int
    questions: int
    trending_half_life_hours: float
    models: dict[str, Metrics]
    chart: str | None = None


def evaluate(
    settings: Settings, events: pa.Table, protocol: Protocol, progress: Callable[[str], object] = str
) -> Evaluation:
    kind = protocol.kind(events)
    split = protocol.apply(events, kind)
    outcome = replay(settings, split, [settings.ranking], protocol.n, progress)
    found = zip(LABELS, (outcome.rankings[0], outcome.frozen, outcome.trending, outcome.popularity), strict=True)
    models = {name: metrics for name, metrics in found if metrics}
    return Evaluation(kind, protocol.n, len(split.questions), round(outcome.trending_half_life_hours, 3), models)


def draw(evaluation: Evaluation, file: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 2.6), layout="constrained")
    names = list(evaluation.models)[::-1]
    for axes, (metric, label) in zip(
        figure.subplots(1, len(METRIC_LABELS), sharey=True), METRIC_LABELS.items(), strict=True
    ):
        values = [getattr(evaluation.models[name], metric) for name in names]
        bars = axes.barh(
            [LABELS[name] for name in names],
            values,
            color=["#0f766e" if name == "tandem" else "#b6c2cc" for name in names],
        )
        axes.bar_label(bars, fmt="%.3f", padding=3)
        axes.set(title=f"{label}@{evaluation.n}", xticks=[], xlim=(0, 1.35 * max(values) or 1))
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.suptitle(
        f"{evaluation.questions:,} questions, split {'by time' if evaluation.split == 'time' else 'at random'}"
    )
    file.parent.mkdir(parents=True, exist_ok=True)
    try:
        figure.savefig(file, dpi=130)
    except ValueError as error:
        raise InputError(f"Cannot write the chart {file}: {error}.") from None
