"""How the pipeline is doing, from the commit records and the sources."""

import contextlib
from collections.abc import Collection, Mapping
from typing import Any

import msgspec

from tandem.errors import MovedError, StoreLostError, TandemError
from tandem.schemas.articles import ArticlesState, TrainingState
from tandem.schemas.commits import RatingsState, RebuildReport, StreamState
from tandem.schemas.times import format_time
from tandem.serving.status.health import Health, read_health
from tandem.serving.status.jobs import Job, read_jobs
from tandem.serving.status.ranking import ranking_status
from tandem.settings import Settings
from tandem.sources import KINDS, Kind, can_do_without, describe_source, open_source, streamed_kinds
from tandem.sources.base import Source, describe_gaps
from tandem.store import describe_store, open_store
from tandem.store.articles import ArticleTables
from tandem.store.catalogue import StoredCatalogue
from tandem.store.commits import STREAM_RECORDS, rebuild_record, training_record
from tandem.store.lease import CommitRecord
from tandem.store.lost import refuse_lost_store
from tandem.store.reject_reasons import unmended_reasons
from tandem.store.rejects import ALARMING_RUN

Status = dict[str, Any]


def read_status(settings: Settings, sources: Mapping[Kind, Source] | None = None) -> Status:
    """What needs an operator's attention is under `problems`. A source that cannot be reached leaves its lag null."""
    if sources is None:
        with contextlib.ExitStack() as stack:
            kinds = streamed_kinds(settings)
            opened = {kind: stack.enter_context(contextlib.closing(open_source(settings, kind))) for kind in kinds}
            return read_status(settings, opened)
    store = open_store(settings)
    records = {kind: STREAM_RECORDS[kind](store).read() for kind in sources}
    streams = {kind: _progress(record) for kind, record in records.items()}
    problems, is_store_lost = [], False
    try:
        refuse_lost_store(settings, store)
    except StoreLostError as error:
        problems, is_store_lost = [str(error)], True
    for kind, record in records.items():
        try:
            held = sources[kind].offset_range()
        except TandemError as error:
            if can_do_without(kind, record.state.position, error):
                streams[kind]["lag"] = 0
                continue
            problems.append(str(error))
            break  # the other topics would each wait for the same time-out
        gaps = held.gaps(record.state.position) if kind in KINDS else []  # the stream of lists skips its own
        streams[kind] |= {"lag": held.lag(record.state.position), "gaps": [gap._asdict() for gap in gaps]}
        problems += [describe_gaps(sources[kind].name, gaps)] if gaps else []
    problems += [
        f"Most of the latest {kind} were rejected: {run:,} so far. `tandem export rejects` says why."
        for kind in KINDS
        if (run := streams[kind]["reject_run"]) >= ALARMING_RUN
    ]
    streams["ratings"] |= _of_ratings(records["ratings"].state)
    streams["articles"] |= _of_articles(records["articles"].state, training_record(store).read().state)
    streams["articles"]["embargoed"] = len(ArticleTables(store).under_embargo())
    streams["items"] |= {"items": records["items"].state.items, "embargoed": 0}
    try:
        streams["items"]["embargoed"] = StoredCatalogue(store).count_embargoed(records["items"].state)
    except MovedError as error:
        problems.append(str(error))
    ranking = ranking_status(store, settings, records["ratings"].state.generation)
    problems += ranking.pop("problems")
    lags = [each["lag"] for each in streams.values()]
    health, jobs = read_health(store), read_jobs(store)  # only now, since Kafka may have kept us waiting
    return {
        "health": msgspec.to_builtins(health),
        "jobs": msgspec.to_builtins(jobs),
        "format": records["ratings"].format,
        "source": describe_source(settings),
        "store": describe_store(settings),
        "store_lost": is_store_lost,
        "lag": None if None in lags else sum(lags),
        "rejects": sum(each["rejects"] for each in streams.values()),
        **{str(kind): each for kind, each in streams.items()},
        "ranking": ranking,
        "last_rebuild": _of_rebuild(rebuild_record(store).read().state.last),
        "problems": _troubles(health, jobs, problems) + problems,
    }


def _troubles(health: Health, jobs: Mapping[str, Job], known: Collection[str]) -> list[str]:
    """A stream that was stopped cleanly is no problem, since a site may stream only now and then, with `--drain`."""
    troubles = [f"The last {name} failed. {job.reason}" for name, job in jobs.items() if job.state == "failed"]
    if health.state in ("retrying", "stalled", "stopped") and health.cause and health.cause not in known:
        troubles.insert(0, f"The stream is {health.state}. {health.cause}")
    return troubles


def _progress(record: CommitRecord[StreamState]) -> Status:
    state = record.state
    return {
        "lag": None,
        "gaps": [],
        "last_commit": _time(state.committed_at),
        "events": state.events,
        "rejects": max(0, state.rejects - state.mended),
        "mended": state.mended,
        "reject_run": state.reject_run,
        "reject_reasons": [
            msgspec.structs.asdict(each) | {"time": format_time(each.time)} for each in unmended_reasons(state)
        ],
        "writer": str(record.owner) if record.owner and not record.owner.is_known_dead() else None,
    }


def _of_ratings(state: RatingsState) -> Status:
    generation = state.generation
    return {name: getattr(generation, name, 0) for name in ("users", "items", "ratings", "waiting_rows")} | {
        "generation": generation and generation.name,
        "generation_time": generation and _time(generation.made_at),
        "similarity": generation and generation.parameters.similarity,
        "skipped": state.skipped,
    }


def _of_articles(state: ArticlesState, training: TrainingState) -> Status:
    waiting = state.counts.no_model + state.counts.no_known_keyword
    return {
        "articles": state.counts.embedded + waiting,
        "waiting": waiting,
        **msgspec.structs.asdict(state.counts),
        "model_version": state.version.number or None,
        "channels": state.version.channels,
        "skipped_channels": training.skipped,
        "last_training": _time(training.time),
    }


def _of_rebuild(report: RebuildReport | None) -> Status | None:
    if report is None:
        return None
    described: Status = msgspec.to_builtins(report)
    return described | {"time": _time(report.time), "drift": report.drift.total, "differences": described["drift"]}


def _time(time: int) -> str | None:
    return format_time(time) if time else None
