"""The faster way to map a rating record gives what the definition gives."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tandem.schemas.events import RatingEvent
from tandem.sources.formats.mapping import FieldMapping
from tandem.sources.formats.usual_ratings import USUAL, usual_rating_decoder
from tests.support.site import encode

PATHS = {"user_id": ["who.id"], "item_id": ["what.0", "sku"], "type": ["who.did it"], "request_id": []}
RECORD = {"who": {"id": 7, "did it": "buy"}, "what": {"0": "é"}, "rating": 4, "request_id": "r", "more": [{}]}
VALUES = st.sampled_from(["a", "", " ", "7", "forget", "DELETE", 0, -1, 10**30, 2.0, 2.5, True, None, [], {"0": 1}])
CHANGES = st.dictionaries(st.sampled_from([*USUAL, "who.id", "what", "sku"]), VALUES, max_size=2)


def test_a_usual_record_gives_its_mapped_fields_and_those_under_their_own_names():
    event = usual_rating_decoder(PATHS)(encode(RECORD))
    assert json.loads(event) == {"user_id": 7, "item_id": "é", "rating": 4, "type": "buy"}
    assert tuple(USUAL) == RatingEvent.__struct_fields__


@settings(max_examples=300)
@given(CHANGES, st.dictionaries(st.sampled_from(["id", "did it"]), VALUES, max_size=1), st.booleans())
def test_any_event_that_it_gives_is_that_of_the_definition(changes, inner_changes, maps_item):
    paths = PATHS if maps_item else {"user_id": PATHS["user_id"]}
    record = RECORD | {"who": RECORD["who"] | inner_changes} | changes
    if event := usual_rating_decoder(paths)(encode(record)):
        expected = FieldMapping("ratings", paths, frozenset()).event(record)
        assert repr(sorted(json.loads(event).items())) == repr(sorted(json.loads(expected).items()))


@pytest.mark.parametrize("more", [b'"\xff"', b"[" * 100_000 + b"]" * 100_000, b"NaN"], ids=["bytes", "depth", "NaN"])
def test_damage_in_a_skipped_field_is_left_to_the_definition(more):
    assert usual_rating_decoder(PATHS)(encode(RECORD).replace(b"[{}]", more)) is None


@pytest.mark.parametrize("path", ["who", "who.id", "rating", 'a "quoted" key'])
def test_paths_that_no_struct_can_follow_are_left_to_the_definition(path):
    assert usual_rating_decoder(PATHS | {"type": [path]})(encode(RECORD | {path: "x"})) is None
