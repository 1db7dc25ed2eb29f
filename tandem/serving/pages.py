"""A page: a row for each of some placements, from one snapshot and one read of the user."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from tandem.errors import InputError
from tandem.model.placements import SavedQuery
from tandem.model.snapshot import Snapshot
from tandem.ranking.answers import Recommendations, Similar
from tandem.ranking.cursors import Cursor
from tandem.ranking.query import Query, attribute_rules
from tandem.schemas.measuring import item_key
from tandem.schemas.placements import Placement
from tandem.serving.measuring import Impression
from tandem.serving.reader import Reader, Viewer

MOST_ROWS = 20


class Row(NamedTuple):
    query: Query
    answer: Recommendations | Similar


def make_page(reader: Reader, query: Query, names: Sequence[str], *, record: bool = True) -> list[Row]:
    """`query` has the user, the page's items, and the rules of all rows. An item goes to the first row that has it."""
    if not 1 <= len(names) == len(set(names)) <= MOST_ROWS:
        raise InputError(f'A page needs 1 to {MOST_ROWS} different placements, as in {{"placements": ["home"]}}.')
    if query.filters.cursor:
        raise InputError("A cursor goes on with one list, and not with a page.")
    reader.fatigue.check(query.filters)
    attribute_rules(query.filters)

    def make(snapshot: Snapshot) -> tuple[list[Row], list[Impression | None]]:
        viewer, given = Viewer(snapshot, query.user_id), list[str]()
        rows, impressions = [], []
        for name in names:
            saved, own = snapshot.placements.get(name), query
            try:
                own = _of_row(query, saved, given)
                own, impression = reader.measuring.begin(snapshot.assignment, own, name, record=record)
                saved = snapshot.placements.get(name, own.version)
                answer = reader.list_for(snapshot, own, saved, viewer)
            except InputError as error:  # such as a missing item. One row must not take the whole page down.
                answer, impression = Recommendations(None, [], warnings=[str(error)]), None
            if not saved:
                answer.warnings.append(f"The placement {name} is not saved, so it has plain recommendations.")
            answer.placement = name
            given += [each.item_id for each in answer.items]
            rows.append(Row(own, answer))
            impressions.append(impression)
        keys = list(map(item_key, given))
        for own, answer in rows:
            answer.next = answer.next and Cursor(len(answer.items), keys).sealed(snapshot.secret, own.subject)
        return rows, impressions

    rows, impressions = reader.follower.read(make)
    for row, impression in zip(rows, impressions, strict=True):
        if impression:
            impression.record(row.answer)
    return rows


def make_preview(reader: Reader, query: Query, draft: Placement) -> Recommendations | Similar:
    own = _of_row(query, saved := SavedQuery.of(draft), [])
    return reader.follower.read(lambda snapshot: reader.list_for(snapshot, own, saved, Viewer(snapshot, own.user_id)))


def _of_row(query: Query, saved: SavedQuery | None, given: Sequence[str]) -> Query:
    kind, filters = saved.placement.list if saved else query.kind, query.filters
    if given:
        filters = replace(filters, exclude=(*filters.texts("exclude"), *given))
    if kind == "similar" and not filters.item:
        raise InputError("A list of similar items needs the item that is on the page.")
    return replace(query, kind=kind, filters=filters, ids=filters.texts("item")[:1] if kind == "similar" else ())
