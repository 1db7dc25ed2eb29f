"""The served lists with their outcomes, for a site's own analysis.

Measuring stores only hashes, so ids are found by hashing those that the journal and the store know.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from tandem.measuring.amounts import by_type
from tandem.measuring.crediting import credited_to
from tandem.model.index import ItemIndex
from tandem.schemas.measuring import (
    EVENTS,
    NAMED_CLICKS,
    REFUNDS,
    VALUE,
    KeptList,
    Outcome,
    item_key,
    user_key,
)
from tandem.schemas.times import format_time
from tandem.store.base import Store
from tandem.store.measures import ListsOfKey, MeasuresTable


def impressions_of_user(store: Store, index: ItemIndex, user_ids: Iterable[str]) -> list[dict[str, Any]]:
    """The same rows for the ids of one person, as JSON."""
    users, table = {user_key(each): each for each in user_ids}, MeasuresTable(store)
    found = [each for key in users for each in table.lists_of(key)]
    rows = sorted(rows_of(table, index, found, users), key=lambda row: row["time"]) if found else []
    return [row | {"time": format_time(row["time"])} for row in rows]


def rows_of(
    table: MeasuresTable, index: ItemIndex, found: Iterable[ListsOfKey], users: Mapping[str, str]
) -> Iterator[dict[str, Any]]:
    items: dict[int, str | None] = {}
    for item_id in index.ids[1:]:
        key = item_key(item_id)
        items[key] = None if key in items else item_id  # No id is better than a wrong one.
    labels = {
        number: {
            "experiment": totals.design.name if tally.variant else None,
            "variant": tally.variant,
            "placement": tally.placement,
        }
        for totals in table.totals()
        for number, tally in totals.tallies.items()
    }
    for own in found:
        user = {"user_id": users.get(own.key), "user_key": None if own.anonymous else own.key}
        for each in own.lists:
            served = {"request_id": f"list-{own.key}-{each.serial:012x}", "time": each.time}
            yield served | user | labels.get(each.tallies[0], {}) | _content(each, items)


def _content(served: KeptList, ids: Mapping[int, str | None]) -> dict[str, Any]:
    outcome = served.outcome or Outcome()
    credited = credited_to(outcome)
    return {
        "items": [ids.get(each) for each in served.items],
        "clicked": served.clicked,
        "named_click": NAMED_CLICKS in credited,
        "orders": len(outcome.orders),
        **{name: float(credited.get(name, 0)) for name in (VALUE, REFUNDS)},
        "types": by_type(credited),
        "outcomes": [
            {"item_id": ids.get(item), "position": at, EVENTS: own.get(EVENTS, 0), VALUE: float(own.get(VALUE, 0))}
            for at, item in enumerate(served.items, 1)
            if (own := outcome.by_item.get(item))
        ],
    }
