"""The lists of a shop's pages, before anything is learned."""

import json
import time
from collections import Counter

import numpy as np
import pandas as pd
import pytest

from tandem import Filters, TandemError
from tests.support.catalogue import ids
from tests.support.outfitter import DAY, RATED, UNRATED, department_of, event, open_shop, visits

ANN = [
    *(event("ann", "stove3", "buy", day * DAY) for day in (2, 5, 8, 11)),
    event("ann", "stove9", "buy", DAY),
    event("ann", "stove0", "buy", 9 * DAY),
    event("ann", "stove0", "return", 10 * DAY),
    event("ann", "stove0", "view", 11 * DAY),
    event("ann", "stove1", "dislike", 10 * DAY),
    event("ann", "stove2", "view", 10 * DAY),
]
REFUSED, KEPT = {"stove0", "stove1"}, {"stove2", "stove3", "stove9"}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    window_shoppers = [event(f"w{number}", "lamp11", "view", 11 * DAY) for number in range(40)]
    return open_shop(tmp_path_factory.mktemp("shop"), ANN + window_shoppers)


@pytest.fixture(scope="module")
def reader(shop):
    return shop.recommender


@pytest.fixture(scope="module")
def for_ann(reader):
    return lambda n=100, **rules: ids(reader.recommend("ann", n, filters=Filters(**rules)))


@pytest.mark.parametrize("scoring", ["auto", "trending", "mahout_boolean"])
@pytest.mark.parametrize("rules", [{"seen": True}, {"seen": "only"}, {"type": "buy"}, {"seen": True, "explore": 1}])
def test_a_returned_or_disliked_item_is_never_offered_even_if_it_is_pinned(reader, scoring, rules):
    answer = reader.recommend("ann", 100, filters=Filters(pin=REFUSED, **rules), scoring=scoring)
    assert not REFUSED & set(ids(answer)) and len(answer.warnings) == 2


def test_rank_puts_a_returned_item_last(reader):
    answer = reader.rank("ann", ["stove0", "unknown", "lamp15", "stove3"])
    assert ids(answer) == ["stove3", "unknown", "lamp15", "stove0"] and answer.items[-1].source == "unranked"


@pytest.mark.parametrize(("usual", "offered"), [(4, {"liked"}), (1, {"liked", "one"})])
def test_one_star_is_a_dislike_but_one_click_is_not(site, usual, offered):
    ratings = [(user, each, usual) for user in range(20) for each in ("liked", "one")]
    ratings += [("ann", "liked", usual), ("ann", "one", 1)]
    site.commit([{"user_id": user, "item_id": each, "rating": stars} for user, each, stars in ratings])
    assert set(ids(site.recommender.recommend("ann", filters=Filters(seen=True)))) == offered


def test_seen_says_whether_a_list_has_new_items_own_items_or_both(for_ann):
    new = set(RATED + UNRATED) - KEPT - REFUSED
    assert (set(for_ann()), set(for_ann(seen="only")), set(for_ann(seen=True))) == (new, KEPT, new | KEPT)
    assert for_ann(seen="only")[0] == for_ann(seen=True)[0] == "stove3"


def test_with_a_type_seen_means_has_bought(for_ann):
    assert for_ann(type="buy", seen="only") == ["stove3", "stove9"]
    assert KEPT & set(for_ann(type="buy")) == {"stove2"}


def test_a_list_for_a_page_follows_its_items_and_never_holds_them(for_ann, reader):
    assert (
        Counter(map(department_of, for_ann(10, item="tent0")))["tent"]
        > Counter(map(department_of, for_ann(10)))["tent"]
    )
    assert not {"tent0", "stove3"} & set(for_ann(item=["tent0", "stove3"], seen=True, pin="tent0"))
    stranger = reader.recommend("stranger", 3, filters=Filters(item=["lamp0", "typo"]))
    assert set(map(department_of, ids(stranger))) == {"lamp"} and stranger.warnings == ["The item typo is not known."]


def test_at_item_stands_for_the_values_of_the_pages_items(for_ann, reader):
    assert set(map(department_of, for_ann(item=["tent0", "stove3"], where="-department:@item"))) == {"lamp"}
    assert set(map(department_of, for_ann(item="lamp0", where="department:@item"))) == {"lamp"}
    assert department_of(for_ann(item="lamp0", boost="-department:@item^1000")[0]) != "lamp"
    others = reader.similar("tent0", filters=Filters(where="-department:@item"))
    assert others.items and "tent" not in map(department_of, ids(others))
    with pytest.raises(TandemError, match="needs an item"):
        for_ann(where="department:@item")


def test_trending_of_a_type_is_the_best_sellers(reader):
    last_purchases = {(each["user_id"], each["item_id"]): each for each in visits() + ANN if each["type"] == "buy"}
    sold = Counter()
    for (_, item_id), each in last_purchases.items():
        sold[item_id] += 2 ** ((each["timestamp"] - ANN[0]["timestamp"]) / (7 * DAY))
    assert ids(reader.trending(1)) == ["lamp11"]
    assert ids(reader.trending(2, filters=Filters(type="buy"))) == [each for each, _ in sold.most_common(2)]


@pytest.mark.parametrize("rules", [{"type": "return"}, {"type": "typo"}, {"seen": "only"}])
def test_a_rule_that_trending_cannot_obey_is_refused(reader, rules):
    with pytest.raises(TandemError, match="needs a"):
        reader.trending(filters=Filters(**rules))


def test_an_item_without_events_has_similar_items_unless_only_shared_users_are_asked_for(reader):
    answer = reader.similar("tent13")
    assert len(answer.items) == 10
    assert {(department_of(each.item_id), each.source) for each in answer.items} == {("tent", "attributes")}
    assert ids(reader.similar("tent13", by="ratings")) == []
    by_users, filled = ids(reader.similar("tent0", 100, by="ratings")), ids(reader.similar("tent0", 100))
    assert filled[: len(by_users)] == by_users and "tent13" in filled


def test_explore_gives_its_share_to_untried_items_and_leaves_the_others_in_order(reader, for_ann):
    answer = reader.recommend("ann", filters=Filters(explore=0.3, where="-department:lamp"))
    explored = [each.item_id for each in answer.items if each.source == "explore"]
    assert len(explored) == 3 and set(explored) <= set(UNRATED) and "lamp" not in map(department_of, explored)
    assert [each for each in ids(answer) if each not in explored] == for_ann(7, where="-department:lamp")
    assert for_ann(10, explore=0.3)[0] == for_ann()[0] and sorted(for_ann(explore=1)) == sorted(for_ann())


def test_a_share_of_less_than_one_place_holds_over_many_users_who_get_different_items(reader):
    lists = [reader.trending(5, filters=Filters(explore=0.1), user_id=user) for user in range(100)]
    explored = [each.item_id for answer in lists for each in answer.items if each.source == "explore"]
    assert 35 < len(explored) < 65 and len(set(explored)) > len(UNRATED) / 2


def test_a_user_keeps_their_explored_items_for_a_day_on_any_server(shop, for_ann, monkeypatch):
    now, lists = time.time_ns(), []
    for hour in range(0, 96, 12):
        monkeypatch.setattr(time, "time_ns", lambda hour=hour: now + hour * 3600 * 10**9)
        lists.append(tuple(for_ann(10, explore=0.2)))
    assert 1 < len(set(lists)) <= 5
    assert tuple(ids(shop.recommender.recommend("ann", filters=Filters(explore=0.2)))) == lists[-1]


@pytest.mark.parametrize(
    ("flags", "seen"),
    [("ann --seen", True), ("--seen ann", True), ("--seen only ann", "only"), ("ann --seen False", False)],
)
def test_the_flag_seen_may_have_a_value_or_none(shop, for_ann, flags, seen):
    printed = json.loads(shop.cli("recommend", *flags.split(), "--json").out)
    assert [each["item_id"] for each in printed["items"]] == for_ann(10, seen=seen)


@pytest.mark.parametrize(
    "given", ["tent10", ["tent10"], {"tent10"}, pd.Series(["tent10"], [7]), np.array(["tent10"]), pd.Index(["tent10"])]
)
def test_one_id_is_one_id_and_any_iterable_is_several(reader, for_ann, given):
    assert set(for_ann()) - set(for_ann(exclude=given)) == {"tent10"}
    assert ids(reader.rank("ann", given)) == ["tent10"]
    assert reader.recommend_for_items(given) == reader.recommend_for_items(iter(["tent10"]))


@pytest.mark.parametrize("given", [None, 17850.0, True, b"tent0", [["a"]], pd.DataFrame({"id": ["a"]})])
def test_what_is_no_id_is_refused(reader, given):
    calls = [reader.recommend, reader.similar, reader.recommend_for_items, lambda each: reader.rank("ann", each)]
    for call in (*calls, lambda each: Filters(exclude=[each]), lambda each: reader.recommend([each, each])):
        with pytest.raises(TandemError, match="takes a text or a whole number"):
            call(given)


def test_a_whole_number_of_any_kind_is_its_text(reader):
    assert reader.recommend(np.int64(17850)).user_id == "17850"
    assert Filters(exclude=pd.Series([1, 2])).exclude == ("1", "2")


def test_every_answer_turns_into_a_frame(reader):
    answers = [reader.recommend("ann"), reader.trending(), reader.similar("tent0"), reader.search("model")]
    for answer in answers:
        frame = answer.to_frame()
        assert frame["item_id"].tolist() == ids(answer) and frame["rank"].tolist() == list(range(1, 11))
    assert list(answers[0].to_frame()) == ["rank", "item_id", "score", "source", "because", "title"]
    assert set(answers[0].to_frame()["because"][0]) <= KEPT
    empty = reader.recommend("u1", filters=Filters(where="price>100000"), explain=True).to_frame()
    assert len(empty) == 0 and {*answers[0].to_frame(), "sources"} <= set(empty)
    assert list(reader.similar("typo").to_frame())[:3] == ["rank", "item_id", "score"]
