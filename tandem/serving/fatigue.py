"""Finding the items that a user is tired of: those that were shown often, and not taken."""

from collections.abc import Collection, Mapping

from tandem.errors import InputError
from tandem.measuring.impressions import PERIOD, impressions_of
from tandem.model.histories import History
from tandem.model.index import ItemIndex
from tandem.model.waiting import in_time
from tandem.schemas.measuring import item_key, user_key
from tandem.schemas.rules import Filters
from tandem.store.base import Store
from tandem.store.measures import MeasuresTable

NEEDS_MEASURING = "max_impressions needs the setting measure.enabled = true, since it counts recorded lists."


class Fatigue:
    def __init__(self, store: Store, *, is_measured: bool) -> None:
        self.is_measured = is_measured
        self._table = MeasuresTable(store)

    def check(self, filters: Filters) -> None:
        if filters.max_impressions and not self.is_measured:
            raise InputError(NEEDS_MEASURING)

    def ignored(self, user_id: str, history: History, index: ItemIndex, now: int) -> Mapping[int, int]:
        """By an item's key, how often it was lately shown. Those that the user took in that time are left out."""
        key = user_key(user_id)
        if not (self.is_measured and (records := in_time(lambda: self._table.users([key])))):
            return {}
        counts = impressions_of(records[key], now)
        for taken in index.names(history.latest.items[history.latest.times > now - PERIOD]):
            counts.pop(item_key(taken), None)
        return counts


def tired_of(ignored: Mapping[int, int], most: int) -> Collection[int]:
    return {key for key, count in ignored.items() if count >= most}
