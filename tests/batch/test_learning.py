import json
import shutil
import sys
import threading

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from msgspec.structs import replace

from tandem import Filters
from tandem.batch import nightly
from tandem.batch.learning import job, rounds, trainer
from tandem.batch.rebuild.ease import store_ease
from tandem.demo.site import Site as Newsroom
from tandem.model.rankers import Ranker
from tandem.schemas.journal import ratings_table
from tandem.schemas.tables import META
from tandem.store import rankers
from tandem.store.rankers import learning_record, read_model, write_model
from tests.support import outfitter
from tests.support.catalogue import commit_items, ids, item
from tests.support.naive import START
from tests.support.site import Site, example_events
from tests.support.waiting import eventually

CLICKS = Newsroom(START).past_clicks(3000)[-1500:]
READER = CLICKS[-1]["user_id"]


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    """A site that has learned, a reader that was opened before it did, that reader's list then, and the report."""
    site = Site(tmp_path_factory.mktemp("learned"))
    site.commit(CLICKS)
    recommender = site.recommender
    before = recommender.recommend(READER)
    return site, recommender, before, json.loads(site.cli("learn", "--json").out)


@pytest.fixture
def copy(learned, tmp_path, monkeypatch):
    """The same site, on which learning asks fewer questions."""
    monkeypatch.setattr("tandem.batch.learning.questions.LATEST_EVENTS", 450)
    return Site(shutil.copytree(learned[0].home, tmp_path / "copy"))


def with_ranker(site, **changes):
    version = learning_record(site.store).read().state.version
    model = read_model(site.store, version)
    return version, replace(model, scorers={"new": replace(model.scorers["new"], **changes)})


def test_the_ranker_beats_trending_and_a_reader_takes_it_up_without_a_restart(learned):
    site, recommender, before, report = learned
    assert report["switched"] and report["learned"]["hit_rate"] > report["trending"]["hit_rate"]
    assert before != recommender.recommend(READER) == recommender.recommend(READER, scoring="learned")
    assert site.status()["ranking"]["serving"] == "learned"
    assert recommender.recommend("stranger").items == recommender.trending().items


def test_a_learned_list_is_full_ordered_and_explained_in_parts_that_add_up(learned):
    items = learned[1].recommend(READER, 1000).items
    own = {click["item_id"] for click in CLICKS if click["user_id"] == READER}
    assert sorted(each.item_id for each in items) == sorted({click["item_id"] for click in CLICKS} - own)
    assert [each.score for each in items] == sorted((each.score for each in items), reverse=True)
    for each in items:
        assert each.score > 0 and sum(reason.contribution for reason in each.because) == pytest.approx(each.score)
        assert {reason.item_id for reason in each.because} <= own | {None}


@pytest.mark.parametrize("scoring", ["learned", "blend", "trending"])
def test_a_scorer_keeps_to_allowed_items_boosts_them_and_orders_a_callers_own(copy, scoring):
    def scores(**rules):
        answer = reader.recommend(READER, 1000, scoring=scoring, filters=Filters(**rules))
        return {each.item_id: each.score for each in answer.items}

    reader = copy.recommender
    commit_items(copy, [item(each, rank=at) for at, each in enumerate(scores())])
    whole = list(scores())
    assert scores(where="rank:" + "|".join(map(str, range(0, 900, 9)))).keys() == set(whole[::9])
    assert not scores(where="rank<0") and len(scores(seen=True)) > len(whole)
    assert next(iter(scores(boost="rank:4^1000").items())) == (whole[4], pytest.approx(1e3 * scores()[whole[4]], 1e-4))
    assert ids(reader.rank(READER, ["unknown", whole[4], whole[0]], scoring=scoring)) == [whole[0], whole[4], "unknown"]


def test_the_scoring_blend_is_what_served_before_learning(learned):
    assert learned[1].recommend(READER, scoring="blend") == learned[2]


def test_a_reader_imports_no_trainer_no_compiler_and_no_event_loop(learned):
    code = f"import sys, tandem; tandem.Recommender().recommend({READER!r}, scoring='learned'); print(*sys.modules)"
    imported = learned[0].run(command=[sys.executable, "-c", code]).out.split()
    assert "tandem.model.rankers" in imported
    assert not {"xgboost", "numba", "scipy", "pyspark", "asyncio"} & set(imported)


def test_a_worse_ranker_is_not_switched_in(copy, monkeypatch):
    def backwards(examples, names):
        model = trainer.train_ranker(examples, names)
        low, high, weights = np.frombuffer(model.linear, "<f4").reshape(3, -1)
        return replace(model, linear=np.array([low, high, -weights]).tobytes())

    monkeypatch.setattr(rounds, "train_ranker", backwards)
    monkeypatch.setattr(rounds.Round, "_best_half_life", lambda self: self._served.half_life)
    before = copy.recommender.recommend(READER)
    report = job.learn(copy.settings)
    assert not report.switched and report.learned.hit_rate < report.serving.hit_rate
    assert copy.recommender.recommend(READER) == before


def test_a_kill_after_the_model_is_written_leaves_the_old_one_serving(copy, monkeypatch):
    (_, other), before = with_ranker(copy, offset=3.0), copy.recommender.recommend(READER)

    def write_and_die(*arguments):
        write_model(*arguments)
        raise SystemExit

    monkeypatch.setattr(job, "_study", lambda *_: (job.LearningReport(True, ""), other))
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(job, "write_model", write_and_die)
        job.learn(copy.settings)
    assert copy.recommender.recommend(READER) == before
    job.learn(copy.settings)
    assert copy.recommender.recommend(READER) != before


@pytest.mark.parametrize("damage", ["cut", "flipped", "missing", "shape", "feature", "source"])
def test_a_model_that_cannot_be_used_never_serves_and_the_status_says_what_does(learned, copy, damage):
    changes = {"shape": {"linear": b"abc"}, "source": {"sources": ["of a later version"]}}
    version, model = with_ranker(copy, **changes.get(damage, {}))
    model.scorers["new"].features[0] += "?" * (damage == "feature")
    write_model(copy.store, version, model)
    (key, row), *_ = copy.store.scan(META, rankers.PREFIX, rankers.PREFIX + b"9")
    cell = row[rankers.COLUMN]
    cells = {"cut": cell[: len(cell) // 2], "flipped": cell[:900] + bytes([cell[900] ^ 4]) + cell[901:]}
    copy.store.put(META, {key: {rankers.COLUMN: cells.get(damage, cell)}}, version)
    copy.store.delete(META, [key] * (damage == "missing"), version)
    assert copy.recommender.recommend(READER) == learned[2]
    status = copy.status()
    assert status["ranking"]["serving"] == "blend" and "The blend serves in its place" in status["problems"][0]
    assert copy.cli("models", "use", version).status == 2


def test_a_model_is_kept_without_serving_until_it_is_chosen_and_a_variant_may_name_one(learned, copy, monkeypatch):
    (first, other), before = with_ranker(copy, offset=3.0), copy.recommender.recommend(READER)
    monkeypatch.setattr(job, "_study", lambda *_: (job.LearningReport(True, ""), other))
    second = json.loads(copy.cli("learn", "--no-switch", "--json").out)["version"]
    kept = json.loads(copy.cli("models", "--json").out)["models"]
    assert [(each["version"], each["serving"]) for each in kept] == [(second, False), (first, True)]
    assert "fast trend" in kept[1]["scorers"]["new"]["sources"] and "new: learned" in copy.cli("models").out
    reader = copy.recommender
    assert reader.recommend(READER) == before

    variants = json.dumps({"a": {"model": second}, "b": {"model": second}})
    in_variant = Site(copy.home, experiment__name="e", experiment__variants=variants).recommender
    assert copy.cli("models", "use", second).status == 0
    chosen = reader.recommend(READER)
    assert copy.cli("models", "use", first).status == 0
    assert in_variant.recommend(READER, placement="home").items == chosen.items != before.items
    assert reader.recommend(READER) == before


def test_explain_gives_each_entrys_sources_and_features_and_each_stages_time(learned):
    answer, plain = learned[1].recommend(READER, explain=True), learned[1].recommend(READER)
    assert (answer.scorer, plain.scorer, plain.stages, plain.items[0].features) == ("learned: new", None, None, None)
    assert list(answer.stages) == ["history", "sources", "features", "scorer", "rerankers", "answer", "total"]
    frame, ranker = answer.to_frame(), with_ranker(learned[0])[1].scorers["new"]
    assert frame["item_id"].tolist() == ids(plain) and set(frame["sources"].sum()) <= set(ranker.sources)
    values = Ranker(ranker)(frame[ranker.features].to_numpy(np.float32).T.copy())
    assert np.exp(values) == pytest.approx(frame["score"])


def test_the_training_set_is_exported_with_every_candidate_and_its_features(copy, tmp_path):
    folder = tmp_path / "training"
    assert copy.cli("export", "training", folder).status == 0
    rows = pd.read_parquet(folder)
    answers = rows[rows["is_answer"]]
    clicked = {(each["user_id"], each["item_id"]) for each in CLICKS}
    assert len(answers) > 100 and set(zip(answers["user_id"], answers["item_id"], strict=True)) <= clicked
    assert answers["near recent items"].mean() > rows["near recent items"].mean()
    assert copy.cli("export", "training", folder).status == 2


def test_with_too_little_data_learning_says_so_and_the_scoring_learned_names_the_remedy(site):
    assert "no ratings" in site.cli("learn").out
    site.commit(example_events())
    done = site.cli("learn")
    assert done.status == 0 and "too little" in done.out
    refused = site.cli("recommend", 1, "--scoring", "learned")
    assert refused.status == 2 and "tandem learn" in refused.err


def test_learning_names_a_kind_of_question_that_it_had_to_leave_out(site, monkeypatch):
    monkeypatch.setattr("tandem.batch.learning.questions.FEWEST_QUESTIONS", 20)
    monkeypatch.setattr("tandem.batch.learning.rounds.FEWEST_EXAMPLES", 200)
    site.set(events__weights=outfitter.WEIGHTS).commit(outfitter.visits())
    report = json.loads(site.cli("learn", "--json").out)
    assert "next" in report["questions"] and "type:buy" not in report["questions"]
    assert "type:buy" in report["reason"].partition("Too few answers were among the candidates")[2]


def test_on_a_dense_log_without_times_learning_fits_ease_and_a_reader_takes_it_up(site, monkeypatch):
    users, items = np.nonzero(np.random.default_rng(0).random((200, 20)) < 0.4)
    site.commit([{"user_id": int(user), "item_id": int(item)} for user, item in zip(users, items, strict=True)])
    recommender = site.recommender
    before = recommender.recommend(0)

    def beside_a_stream(*arguments):
        site.commit([{"user_id": 1, "item_id": "newer"}])
        return store_ease(*arguments)

    monkeypatch.setattr(job, "store_ease", beside_a_stream)
    assert "no usable times" in job.learn(site.settings).reason
    assert before.items[0] != recommender.recommend(0).items[0] == site.recommender.recommend(0).items[0]
    assert "with EASE" in site.cli("status").out


def test_a_running_site_learns_as_soon_as_it_has_enough_data(site, monkeypatch):
    monkeypatch.setattr(nightly, "SECONDS_PER_LOOK", 0)
    stop = threading.Event()
    (thread := nightly.Nightly(site.settings, stop)).start()
    try:
        site.commit(CLICKS[-700:])
        eventually(lambda: learning_record(site.store).read().state.last)
    finally:
        stop.set()
        thread.join()
    assert learning_record(site.store).read().state.last.events == 700


def test_only_the_latest_events_of_a_long_journal_are_kept():
    times = np.random.default_rng(0).permutation(1000).reshape(20, 50).tolist()
    pieces = (ratings_table([("rate", "u", "i", 1.0, time, None) for time in some]) for some in times)
    assert job.latest_events(pieces, 70)["time"] == pa.chunked_array([range(930, 1000)])


def test_trees_learn_what_a_weighted_sum_cannot():
    """The answer is the one candidate whose features are neither high nor low."""
    random = np.random.default_rng(0)

    def example():
        features = random.uniform(0.5, 1, (2, 8)) * random.choice([-1, 1], (2, 8))
        features[:, 0] = random.uniform(-0.4, 0.4, 2)
        return features.astype(np.float32)

    ranker = Ranker(trainer.train_ranker([example() for _ in range(1000)], ["a", "b"]))
    assert np.mean([ranker(example()).argmax() == 0 for _ in range(100)]) > 0.95
