"""How each nightly job stands, whether the schedule started it or somebody did."""

from collections.abc import Callable
from typing import Any, Literal, get_args

from msgspec import Struct

from tandem.schemas.articles import TrainingState
from tandem.schemas.commits import RebuildState
from tandem.schemas.ranker import LearningState
from tandem.schemas.times import SECOND, format_time
from tandem.store.base import Store
from tandem.store.commits import JOB_RECORDS
from tandem.store.heartbeats import Heartbeat, read_heartbeats
from tandem.store.lease import CommitRecord

JobState = Literal["never", "running", "done", "failed"]
JOB_STATES: tuple[JobState, ...] = get_args(JobState)


class Job(Struct):
    state: JobState
    reason: str | None  # why it failed, or what came of it
    time: str | None  # when it began, if it is running, and otherwise when it ended
    seconds: float | None
    last_done: str | None


def read_jobs(store: Store) -> dict[str, Job]:
    found = read_heartbeats([record(store) for record in JOB_RECORDS.values()])
    return {name: _job(name, *each) for name, each in zip(JOB_RECORDS, found, strict=True)}


def _job(name: str, record: CommitRecord[Any], heartbeat: Heartbeat) -> Job:
    done_at, result = RESULTS[name](record.state)

    def job(state: JobState, reason: str | None, time: int, seconds: float | None = None) -> Job:
        return Job(
            state, reason, format_time(time) if time else None, seconds, format_time(done_at) if done_at else None
        )

    owner, outcome = record.owner, record.outcome
    if owner and owner.job == name:
        if heartbeat is Heartbeat.BEATING:
            return job("running", None, owner.since)
        if not (outcome and outcome.ended > owner.since):
            ending = "was killed or crashed" if heartbeat is Heartbeat.DEAD else "fell silent"
            return job("failed", f"{owner}, {ending} before it was done.", 1000 * record.beat)
    seconds = round((outcome.ended - outcome.began) / SECOND, 1) if outcome else None
    if outcome and outcome.failure:
        return job("failed", outcome.failure, outcome.ended, seconds)
    return job("done", result, done_at, seconds) if done_at else job("never", None, 0)


def _of_rebuild(state: RebuildState) -> tuple[int, str]:
    if (report := state.last) is None:
        return 0, ""
    sizes = f"{report.users:,} users and {report.pairs:,} pairs"
    done = f"{'Checked' if report.check_only else 'Rebuilt'} {sizes}."
    if drift := report.drift.total:
        remedy = "`tandem rebuild` repairs" if report.check_only else "is repaired"
        return report.time, f"{done} Drift in {drift:,} places, which {remedy}."
    return report.time, f"{done} {'The comparison was inconclusive' if report.drift.unpinned_rows else 'No drift'}."


def _of_training(state: TrainingState) -> tuple[int, str]:
    skipped = [f"Channel {channel or '(none)'} was not trained: {why}." for channel, why in state.skipped.items()]
    return state.time, " ".join(skipped[:3]) or "Every channel that has articles has a new model."


def _of_learning(state: LearningState) -> tuple[int, str]:
    return (state.last.time, state.last.reason + " It is switched in." * state.last.switched) if state.last else (0, "")


# When each job was last done, and what came of it.
RESULTS: dict[str, Callable[[Any], tuple[int, str]]] = {
    "rebuild": _of_rebuild,
    "train": _of_training,
    "learn": _of_learning,
}
