"""What a site gets without settings, and that no stray event or setting changes it."""

import itertools

import numpy as np
import pytest

from tandem.cooccurrence.transitions import COMMONEST, HOTTEST, Transitions
from tandem.demo.site import Site as Newsroom
from tandem.schemas.item_layout import FOLLOWER
from tests.ranking.test_ranking import crowd, ids, rated
from tests.support.naive import START
from tests.support.site import Site

YEAR = 365 * 86_400
LONG_AGO = START - 8 * YEAR


def films():
    """Thirty films, of which the lower numbers have more raters, rated over some months and then never again."""
    return [
        {
            "user_id": user,
            "item_id": film,
            "rating": 3 + (user + film) % 3,
            "timestamp": LONG_AGO + 86_400 * user + film,
        }
        for film in range(30)
        for user in range(0, 200, film // 2 + 2)
    ]


def without_times():
    return [{"user_id": user, "item_id": user * step % 50} for user in range(100) for step in (1, 3, 7)]


@pytest.mark.parametrize(
    ("events", "pace", "blend"),
    [
        (lambda: Newsroom(START).past_clicks(800), "news", "news"),
        (films, "catalogue", "catalogue"),
        (without_times, "no times", "catalogue"),
    ],
)
def test_the_blend_is_picked_by_how_old_items_are_when_read_and_the_status_says_so(site, events, pace, blend):
    site.commit(events())
    assert site.status()["ranking"].items() >= {"serving": "blend", "pace": pace}.items()
    assert f"the {blend} blend, picked because" in site.cli("status").out


def test_on_a_quiet_news_site_a_story_of_the_last_hour_leads_the_latest_single_click(site):
    read = [(hour, story) for hour in range(1, 48) for story in (hour, hour + 2)]  # when it is new, and two hours on
    clicks = [crowd(f"{hour}-{story}-", 8, f"story{story}", at=START + 1200 - 3600 * hour) for hour, story in read]
    site.commit(list(itertools.chain(*clicks, crowd("b", 3, "a", "b", at=START - 86_400))))
    site.commit(rated("one", "stray", at=START - 60) + rated("me", "a", at=START))
    assert site.status()["ranking"]["pace"] == "news"
    for listed in site.recommender.trending(), site.recommender.recommend("me"):
        assert ids(listed).index("story1") < ids(listed).index("stray")


def test_on_a_news_site_a_full_list_holds_both_the_most_similar_item_and_a_rising_one(site):
    site.set(ratings__neighbours=2).commit(
        Newsroom(START).past_clicks(800),
        crowd("a", 20, "seed", "old1", "old2", at=START - 36_000) + crowd("a", 4, "rising", at=START),
    )
    assert ids(site.recommender.similar("seed")) == ["old1", "rising"]


@pytest.mark.parametrize("others", [rated("odd", "x", rating=500), crowd("star", 30, "x", "y", rating=5)])
def test_high_ratings_among_clicks_leave_a_clicking_users_list_as_it_was(site, others):
    site.commit(crowd("a", 20, "a", "like-a") + crowd("b", 40, "b") + rated("me", "a"))
    before = site.recommender.recommend("me", 1).items[0]
    site.commit(others)
    after = site.recommender.recommend("me", 1).items[0]
    assert (after.item_id, after.source, after.score) == ("like-a", "ratings", pytest.approx(before.score))


def test_one_huge_rating_among_stars_leaves_the_other_users_lists_personal(site):
    site.commit(films() + rated("odd", 29, rating=50_000, at=LONG_AGO))
    assert site.recommender.recommend(2).items[0].source == "ratings"


def test_a_view_leads_to_other_items_on_a_site_where_most_events_weigh_more(site):
    def typed(kind, events):
        return [each | {"type": kind} for each in events]

    site.set(events__weights='{"view": 2, "buy": 10}')
    site.commit(typed("buy", crowd("a", 5, "a", "like-a") + crowd("b", 9, "b")) + typed("view", rated("me", "a")))
    assert ids(site.recommender.recommend("me", 1)) == ["like-a"]


@pytest.mark.parametrize(("film", "stars"), [(29, 1), (29, 5), (0, 5), ("new", 5)])
def test_one_rating_years_after_an_import_leaves_trending_as_it_was(site, film, stars):
    site.commit(films())
    before = ids(site.recommender.trending())
    site.commit(rated("late", film, rating=stars))
    after = ids(site.recommender.trending())
    assert (set(after[:2]), set(after)) == (set(before[:2]), set(before))  # the first two have the same raters


def test_dislikes_add_no_trend(site):
    site.commit(films())
    before = ids(site.recommender.trending(30))
    site.commit(crowd("critic", 60, 29, rating=1) + crowd("foe", 5, 28, rating=-1))
    assert ids(site.recommender.trending(30))[:4] == before[:4] and "29" not in ids(site.recommender.trending(5))


@pytest.mark.parametrize("neighbours", [3, 100])
def test_a_well_known_items_neighbours_are_those_that_many_users_share(site, neighbours):
    loners = [event for user in range(6) for event in rated(f"fan{user}", f"obscure{user}")]
    site.set(ratings__neighbours=neighbours).commit(
        crowd("fan", 100, "famous") + crowd("fan", 9, "sequel") + crowd("other", 100, "sequel") + loners
    )
    assert ids(site.recommender.similar("famous"))[0] == "sequel"


def test_a_reader_follows_the_streams_scoring_unless_it_has_its_own(site):
    clicks = Newsroom(START).past_clicks(300)
    site.set(ranking__scoring="mahout_boolean").commit(clicks)
    readers = site, Site(site.home), Site(site.home, ranking__scoring="auto")
    lists = [reader.recommender.recommend(clicks[-1]["user_id"]) for reader in readers]
    assert lists[0] == lists[1] != lists[2]


def test_an_item_keeps_its_hottest_followers_and_then_its_commonest():
    followers = np.zeros(200, FOLLOWER)
    followers["item"], followers["log_trend"], followers["users"] = range(200), range(200), range(200, 0, -1)
    kept = Transitions.of(np.zeros(200, np.int32), followers).best()[0]
    assert sorted(kept["item"]) == [*range(COMMONEST), *range(200 - HOTTEST, 200)]
