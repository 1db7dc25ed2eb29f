"""The saved placements as of one commit."""

from typing import NamedTuple

from tandem.model.waiting import in_time
from tandem.schemas.placements import Placement, PlacementsState
from tandem.schemas.rules import Filters
from tandem.store.placements import PlacementStore, decode_saved

NONE_SAVED = PlacementsState()


class SavedQuery(NamedTuple):
    """A placement with its rules checked, so that no request has to do that."""

    placement: Placement
    filters: Filters

    @staticmethod
    def of(placement: Placement) -> "SavedQuery":
        return SavedQuery(placement, Filters.of(placement))


class Placements:
    def __init__(self, state: PlacementsState = NONE_SAVED, stored: PlacementStore | None = None) -> None:
        self.state, self._stored = state, stored
        self.current = {name: SavedQuery.of(decode_saved(each)) for name, each in state.current.items()}
        self._named: dict[tuple[str, int], SavedQuery | None] = {}

    def get(self, name: str, version: int = 0) -> SavedQuery | None:
        """A version that is named is read from the store, once. If there is none such, the current one serves."""
        if version and (name, version) not in self._named:
            in_time(lambda: self._read(name, version))
        return self._named.get((name, version)) or self.current.get(name)

    def _read(self, name: str, version: int) -> None:
        saved = self._stored.get(name, version) if self._stored else None
        self._named[name, version] = SavedQuery.of(saved) if saved else None
