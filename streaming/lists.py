"""The commit protocol for served lists, and for the events that the ratings stream has queued."""

import logging
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence

from tandem.measuring.people import People
from tandem.measuring.records import Periods
from tandem.measuring.totals import AllTotals
from tandem.schemas.commits import Claim
from tandem.schemas.measuring import (
    MAX_LISTS_BYTES,
    KeptEvent,
    KeptList,
    ListsState,
    ServedLists,
    parse_lists,
    split_request_id,
)
from tandem.schemas.position import Position
from tandem.schemas.times import HOUR
from tandem.serving.counted import current_streams
from tandem.serving.status.health import read_health
from tandem.settings import Settings
from tandem.spark.batches import Batch
from tandem.store.base import Store
from tandem.store.click_queue import QueuedEvent
from tandem.store.commits import ratings_record
from tandem.store.experiments import experiments_record
from tandem.store.lease import Lease, next_epoch
from tandem.store.measures import Changes, MeasuresTable, as_rows, staged_keys
from tandem.streaming.decoding import with_sound_arrivals
from tandem.streaming.writer import Limits, Writer

log = logging.getLogger(__name__)

MOST_RECORDS, MOST_EVENTS = 500, 50_000  # in a batch, which runs in this process
TRIGGER = "1 second"  # so that measuring leaves the processor to the ratings
POLL_SECONDS = 0.5  # between looks at a queue that was empty
EVENTS_WHILE_BEHIND, PAUSE_WHILE_BEHIND = 2000, 1.0  # so that the ratings catch up first
SWEEP_EVERY, USERS_PER_SWEEP = 6 * HOUR, 500
MOST_TYPES, OTHER_TYPES = 30, "(other)"  # that are counted by name, besides those with a weight and the goal


class ListsWriter(Writer[ListsState]):
    kind = "lists"

    def __init__(self, settings: Settings, store: Store, lease: Lease[ListsState]) -> None:
        super().__init__(settings, store, lease)
        self._table = MeasuresTable(store)
        self._periods = Periods.of(settings.measure)
        self._totals: AllTotals | None = None
        self._last_taken = b""
        self._next_poll = 0.0
        self._has_warned = False

    @property
    def limits(self) -> Limits:
        return Limits(min(self._settings.stream.max_events, MOST_RECORDS), MOST_RECORDS, MAX_LISTS_BYTES, TRIGGER)

    def commit(self, records: Batch, count: int, position: Position) -> int | None:
        received = with_sound_arrivals(records.collect(), position.offsets, time.time_ns() // 1000)

        # 1. Decode the records, and keep the rejects.
        served = [each[0] for each in self._decoder.events(received, parse_lists) if each]

        self._commit(self._measurable(served), len(received) - len(served), self._queued(), position)
        return min(received["arrival"].to_pylist(), default=None)

    def _commit(
        self, served: Sequence[ServedLists], rejects: int, queued: Mapping[bytes, list[QueuedEvent]], position: Position
    ) -> None:
        epoch = next_epoch(self._lease.state.epoch)

        # 2. Credit the events to the lists, by person, and add what that changes to the totals.
        changes = self._changes(served, rejects, queued, 1000 * epoch)

        # 3. Stage the new rows, and claim them as the next epoch.
        claim = self._claim(Claim(epoch, self._table.stage(changes, epoch), position, changes.lists + rejects))

        # 4. Write the rows, and mark the epoch committed.
        self._apply(claim, changes)

        # 5. Take the events off the queue. After a crash they are read again, which changes nothing.
        self._table.remove([*queued, *staged_keys(claim.entry)])
        self._last_taken = max(queued, default=self._last_taken)

    def resume(self) -> None:
        leftovers = self._table.all_staged_keys()  # read before the lease is checked, so that none is a successor's
        super().resume()
        self._table.remove(leftovers)

    def apply_settings(self) -> None:
        self._table.create()

    def do_idle_work(self) -> bool:
        """Clicks come without a micro-batch of this stream, and so does the time to sweep."""
        if time.monotonic() < self._next_poll:
            return False
        if self.take_clicks():
            if self._ratings_are_behind():
                time.sleep(PAUSE_WHILE_BEHIND)
            return True
        if self._sweep_from(1000 * next_epoch(self._lease.state.epoch)) is None:
            self._next_poll = time.monotonic() + POLL_SECONDS
            return False
        self._commit([], 0, {}, self.position)
        return True

    def take_clicks(self) -> bool:
        """Commit some of the queue, and tell whether it had any."""
        if queued := self._queued():
            self._commit([], 0, queued, self.position)
        return bool(queued)

    def _queued(self) -> dict[bytes, list[QueuedEvent]]:
        return self._table.queued(self._last_taken, EVENTS_WHILE_BEHIND if self._ratings_are_behind() else MOST_EVENTS)

    def _ratings_are_behind(self) -> bool:
        """Both streams share this interpreter, and fresh lists matter more than fresh results."""
        return self._settings.measure.enabled and read_health(self._store).streams["ratings"].state == "behind"

    def _finish(self, claim: Claim) -> None:
        if changes := self._table.staged(claim.entry):
            self._apply(claim, changes)
        else:  # The table was removed.
            self._mark_committed(claim, 0, 0, epoch=claim.epoch)

    def _apply(self, claim: Claim, changes: Changes) -> None:
        self._table.apply(changes, claim.epoch)
        progress = {name: getattr(changes, name) for name in Changes.__struct_fields__[3:]}
        self._mark_committed(claim, changes.lists, changes.rejects, epoch=claim.epoch, **progress)

    def _measurable(self, served: list[ServedLists]) -> list[ServedLists]:
        """Lists from before the ratings stream began to queue clicks would all look unclicked."""
        since = ratings_record(self._store).read().state.measured_since or 0
        for each in served:
            count, each.lists = len(each.lists), [one for one in each.lists if one.time >= since]
            if len(each.lists) < count and not self._has_warned:
                self._has_warned = True
                log.warning("Passing over lists that were served while the stream was not measuring")
        return served

    def _changes(
        self, served: Sequence[ServedLists], rejects: int, queued: Mapping[bytes, list[QueuedEvent]], now: int
    ) -> Changes:
        state, experiments = self._lease.state, experiments_record(self._store).read().state
        totals = self._totals = self._totals or AllTotals(self._table.totals(), state.tallies)
        totals.stopped = experiments.stopped
        lists, anonymous = defaultdict[str, list[KeptList]](list), set()
        for each in served:
            for one in each.lists:
                key, serial = split_request_id(one.request_id)
                tallies = totals.tallies_of(each, one)
                lists[key].append(KeptList(one.time, serial, tallies, one.items, now, enters=bool(one.variant)))
                anonymous |= {key} if one.anonymous else set()
        events = defaultdict[str, list[KeptEvent]](list)
        for row in queued.values():
            for key, event in row:
                event.stored = now
                events[key].append(event)
        types = self._name_types(events, {experiments.running(self._settings).goal, *totals.goals()})

        people, sweep_from = People(self._table.users, now), self._sweep_from(now)
        people.add(swept := {} if sweep_from is None else self._table.users_from(sweep_from, USERS_PER_SWEEP))
        people.take_in(lists, events, anonymous)
        people.recount(totals, self._periods)

        sweep_to = max(swept) + "0" if len(swept) == USERS_PER_SWEEP else None
        removed = [row for key in people.forgotten for row in self._table.past_keys(key, key + "0")]
        if sweep_from is not None:
            removed += self._table.past_keys(sweep_from, sweep_to, before=now - self._periods.retention)
        lists_until, events_until = self._counted_until(served, queued, now)
        changed = totals.take_changes(now, is_current=lists_until == events_until == now)
        return Changes(
            rows=dict.fromkeys(removed) | as_rows(people.past, dict(people.changes(self._periods)), changed),
            lists=sum(len(each.lists) for each in served),
            rejects=rejects,
            tallies=totals.numbers,
            sweep_began=now if sweep_from == "" else state.sweep_began,
            sweep_from=sweep_to,
            types=types,
            lists_until=lists_until,
            events_until=events_until,
        )

    def _name_types(self, events: Mapping[str, list[KeptEvent]], goals: set[str]) -> tuple[str, ...]:
        """A type is free text, so a site that puts an id in it must not make the totals grow without end."""
        named = set(self._lease.state.types)
        if new := {each.type for some in events.values() for each in some if each.type} - named:
            generation = ratings_record(self._store).read().state.generation
            named |= new & {*goals, *(generation.parameters.types if generation else ())}
            named.update(sorted(new - named)[: max(0, MOST_TYPES - len(named))])
            for event in (each for some in events.values() for each in some):
                if event.type and event.type not in named:
                    event.type = OTHER_TYPES
        return tuple(sorted(named))

    def _counted_until(
        self, served: Sequence[ServedLists], queued: Mapping[bytes, list[QueuedEvent]], now: int
    ) -> tuple[int, int]:
        """For the lists and the events: now if that stream is current, or else the latest that has been taken."""
        state = self._lease.state
        current = current_streams(self._settings, self._store) if self._settings.measure.enabled else {}
        latest_list = max((one.time for each in served for one in each.lists), default=0)
        latest_event = max((event.sent for row in queued.values() for _, event in row), default=0)
        has_all_events = "ratings" in current and not self._table.has_queued(queued, self._last_taken)
        return (
            now if "lists" in current else max(state.lists_until, min(latest_list, now - 1)),
            now if has_all_events else max(state.events_until, min(latest_event, now - 1)),
        )

    def _sweep_from(self, now: int) -> str | None:
        """A pass over all records settles those of users who have not come back. Each batch does a part of it."""
        state = self._lease.state
        return "" if state.sweep_from is None and now - state.sweep_began >= SWEEP_EVERY else state.sweep_from
