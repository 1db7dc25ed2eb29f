"""What a reader gets back. The commands and the HTTP API print these as JSON."""

from typing import TYPE_CHECKING, Any, Literal, get_args

from msgspec import Struct
from msgspec.structs import asdict

from tandem.schemas.attributes import Attributes

if TYPE_CHECKING:
    import pandas as pd

Origin = Literal[
    "ratings", "transitions", "text", "attributes", "repeats", "trending", "newest", "explore", "pinned", "unranked"
]


class Reason(Struct, omit_defaults=True, gc=False):
    """One part of a score. `item_id` is the user's item that led to it; null for trend, and for the sum of the rest."""

    item_id: str | None
    contribution: float
    source: Origin
    title: str | None = None


class Recommendation(Struct, omit_defaults=True):
    item_id: str
    score: float
    source: Origin
    because: list[Reason]
    title: str | None = None
    sources: list[str] | None = None  # with `explain`: those that made it a candidate
    features: dict[str, float] | None = None  # with `explain`: those that the ranker saw, or all if there is no ranker
    attributes: Attributes | None = None  # with `fields`


class Neighbour(Struct, omit_defaults=True):
    item_id: str
    score: float
    title: str | None = None
    users: int | None = None  # who rated both
    distance: float | None = None
    keywords: list[str] | None = None  # that both have
    near_duplicate: bool | None = None  # whether it is a near copy of the article that the list is for
    copies: list[str] | None = None  # its own near copies, which the list leaves out
    source: Origin | None = None  # for an entry that shared users did not lead to
    attributes: Attributes | None = None  # with `fields`


class Entries(Struct):
    def to_frame(self) -> "pd.DataFrame":
        """A row for each entry, with its `rank` in this answer, from 1. With `explain`, features have columns too."""
        import pandas as pd

        entries: list[Any] = self.items  # type: ignore[attr-defined]
        rows = [{"rank": rank, **asdict(entry)} for rank, entry in enumerate(entries, 1)]
        if not rows:
            (entry,) = get_args(type(self).__annotations__["items"])
            return pd.DataFrame(columns=["rank", *entry.__struct_fields__])
        asked_for = {name for row in rows for name in row.get("attributes") or ()}
        for row in rows:
            attributes, features = row.pop("attributes", None) or {}, row.pop("features", None) or {}
            row |= {name: value for name, value in attributes.items() if name not in row}
            row |= {name + " (feature)" * (name in asked_for): value for name, value in features.items()}
            if "because" in row:
                row["because"] = list(dict.fromkeys(each.item_id for each in row["because"] if each.item_id))
        return pd.DataFrame(rows).dropna(axis="columns", how="all")


class Answer(Entries, omit_defaults=True, kw_only=True):
    placement: str | None = None  # in a row of a page
    next: str | None = None  # the cursor of the items after these, unless the list has ended
    warnings: list[str] = []  # about parts of the request that are likely mistakes
    request_id: str | None = None  # if the list was recorded
    variant: str | None = None  # if it is in an experiment
    fallback: bool = False  # whether the store was too slow, so that the list was made from what was in memory
    scorer: str | None = None  # with `explain`: what put the items in order
    stages: dict[str, float] | None = None  # with `explain`: the milliseconds that each stage took


class Recommendations(Answer):
    user_id: str | None
    items: list[Recommendation]


class Similar(Answer):
    item_id: str
    items: list[Neighbour]
    title: str | None = None
    known: bool | None = None  # whether the item has a rating, is in the catalogue, or is an article


class Page(Struct, omit_defaults=True):
    """A list for each placement, in the order in which they were asked for. No item is in two of them."""

    lists: list[Any]  # each `Recommendations` or `Similar`
    warnings: list[str] = []


class Match(Struct, omit_defaults=True):
    item_id: str
    title: str
    available: bool = True


class Matches(Entries, omit_defaults=True):
    items: list[Match]
    warnings: list[str] = []
