"""One round of learning on a replay: train on earlier questions, and try the result on the latest ones."""

import dataclasses
from collections.abc import Callable, Collection
from typing import Any, cast

import numpy as np
from msgspec.structs import replace

from tandem.batch.evaluation.baselines import Baselines
from tandem.batch.learning.examples import candidates_of, sampled_examples, whole_example
from tandem.batch.learning.questions import FEWEST_QUESTIONS, choose_questions, usual_step
from tandem.batch.learning.trainer import train_ranker
from tandem.batch.learning.trials import LENGTH, Trials
from tandem.batch.replay.loop import Question, Replay
from tandem.model.rankers import Ranker
from tandem.model.trend import FIRST_TYPE, half_lives_of
from tandem.numeric.arrays import Array
from tandem.ranking.context import Context
from tandem.ranking.scorers import serving_for
from tandem.schemas.ranker import AFTER, NEW, LearningReport, QuestionReport, SimpleList, StoredModel, StoredRanker
from tandem.schemas.times import HOUR

TRIAL_SHARE, LARGEST_TRIAL = 0.2, 1000
FEWEST_EXAMPLES = 100
HALF_LIFE_QUESTIONS = 3000


class Round:
    """Give `study` each of `questions` as the replay yields it, and then call `finish`."""

    def __init__(
        self, replay: Replay, end: int, refresh: int, only: Collection[str] | None = None, *, latest: int = 0
    ) -> None:
        """It learns from the events before `end`. With `only`, it learns the first of those kinds that the site has."""
        self._replay, self._end, self._served = replay, end, replay.model
        by_kind = {kind: own[-latest:] for kind, own in choose_questions(replay.log, end, refresh, only).items()}
        self._found = max(map(len, by_kind.values()))
        self.kinds: list[str] = []
        self.questions: list[Question] = []
        self.in_trial: list[bool] = []
        for kind, own in by_kind.items() if self._found >= FEWEST_QUESTIONS else ():
            tried = min(LARGEST_TRIAL, round(TRIAL_SHARE * len(own)))
            own = own[-tried:] if kind == AFTER else own  # It is answered by the ranker for new items.
            self.kinds, self.questions = self.kinds + [kind] * len(own), self.questions + own
            self.in_trial += [False] * (len(own) - tried) + [True] * tried
        self.features = tuple(replay.components.feature_names(replay.snapshot))
        self._examples: dict[str, list[Array]] = {kind: [] for kind in by_kind}
        self._sources: dict[str, set[str]] = {kind: set() for kind in by_kind}
        self._trials: dict[str, Trials] = {}
        self._serving: dict[str, Ranker | SimpleList] = {}
        self._random = np.random.default_rng(0)
        if self.questions:
            replay.model = dataclasses.replace(replay.model, half_life=self._best_half_life())

    def study(self, at: int, context: Context) -> None:
        kind, answers, candidates = self.kinds[at], self.questions[at].answers, candidates_of(context)
        if self.in_trial[at]:
            if kind not in self._trials:
                self._serving[kind] = serving_for(context)[1]
                self._trials[kind] = Trials(kind, self._serving[kind])
            example = whole_example(candidates, answers, self.features) if candidates else None
            self._trials[kind].add(context, answers, example)
        elif candidates:
            self._examples[kind] += sampled_examples(candidates, answers, self.features, self._random)
            self._sources[kind].update(name for name, found in candidates.found_by.items() if len(found))

    def finish(self, progress: Callable[[str], object] = str) -> tuple[LearningReport, StoredModel | None]:
        """The model is None if what serves is still the best for every kind of question."""
        scorers: dict[str, StoredRanker | SimpleList] = {
            kind: _stored(each) for kind, each in self._served.scorers.items()
        }
        reports: dict[str, QuestionReport] = {}
        trained: dict[str, StoredRanker] = {}
        most = max(map(len, self._examples.values()))
        for kind in (each for each in self._examples if each in self._trials):
            if len(examples := self._examples[kind]) >= FEWEST_EXAMPLES:
                progress(f"training the ranker for the question {kind}")
                trained[kind] = replace(train_ranker(examples, self.features), sources=sorted(self._sources[kind]))
                examples.clear()
            if stored := trained.get(NEW if kind == AFTER else kind):
                asked = sum(own == kind and not tried for own, tried in zip(self.kinds, self.in_trial, strict=True))
                reports[kind] = report = self._trials[kind].report(self._ranking_by(stored), asked)
                winners: dict[str, Any] = {"learned": stored, "serving": _stored(self._serving[kind])}
                scorers[kind] = winners.get(report.winner, cast(SimpleList, report.winner))
        if not reports:
            lack = f"{self._found:,} times a returning user took a new item, and {FEWEST_QUESTIONS} are needed"
            lack = f"only {most} answers were among the candidates" if self.questions else lack
            return LearningReport(False, f"There is too little to learn from yet: {lack}.", self._end), None

        half_life, main = self._replay.model.half_life, next(iter(reports.values()))
        changed = any(each.winner != "serving" for each in reports.values()) or half_life != self._served.half_life
        left_out = ", ".join(kind for kind in self._trials if kind not in reports)
        lacking = left_out and f" Too few answers were among the candidates to learn {left_out}."
        summary = LearningReport(
            changed,
            _reason(reports, changed) + lacking,
            self._end,
            main.training_questions,
            main.trial_questions,
            main.candidate_recall,
            main.trials["learned"],
            main.trials["serving"],
            main.trials.get("trending"),
            questions=reports,
            trend_half_life_hours=round(half_life / HOUR, 3),
        )
        return summary, StoredModel(scorers, half_life, usual_step(self._replay.log), summary) if changed else None

    def _best_half_life(self) -> int:
        """Of those that the store keeps, the one whose trending list best predicts the latest training questions."""
        own = [
            each
            for each, kind, tried in zip(self.questions, self.kinds, self.in_trial, strict=True)
            if kind == self.kinds[0] and not tried
        ]
        hours = np.sort(half_lives_of(self._replay.log.parameters)[:FIRST_TYPE])[::-1] / HOUR
        return round(
            HOUR * Baselines(self._replay.log, own[-HALF_LIFE_QUESTIONS:], LENGTH, hours.tolist()).trending()[1]
        )

    def _ranking_by(self, stored: StoredRanker) -> Callable[[Array], Array]:
        ranker, rows = Ranker(stored), [self.features.index(name) for name in stored.features]
        return lambda features: ranker(features.take(rows, axis=0))


def _stored(scorer: Ranker | SimpleList) -> StoredRanker | SimpleList:
    return scorer if isinstance(scorer, str) else scorer.stored


def _reason(reports: dict[str, QuestionReport], changed: bool) -> str:
    won = sum(each.winner == "learned" for each in reports.values())
    if won == len(reports):
        return "On the latest events the new ranker is no worse than what served, or than any simple list."
    if won:
        return f"On the latest events the new ranker is the best for {won} of {len(reports)} kinds of question."
    more = " The new model has only simple lists, or another half-life of trend." * changed
    return f"On the latest events the new ranker is worse than what served, or than a simple list.{more}"
