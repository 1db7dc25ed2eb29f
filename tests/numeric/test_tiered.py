"""A command interprets the read side's loops, and a server compiles them. Both must give the same lists."""

import copy
import sys

import numpy as np

from tandem import Filters
from tandem.numeric import tiered
from tandem.ranking.components import Components
from tandem.schemas.ranker import StoredModel, StoredRanker
from tandem.store.rankers import learning_record, write_model
from tests.support.outfitter import open_shop
from tests.support.site import Site, example_events


def as_tuple(result):
    return result if isinstance(result, tuple) else (result,)


def serve_a_random_ranker(site):
    random, components = np.random.default_rng(0), Components()
    names = ["price", "near recent items", "times taken"]
    linear, splits = np.array([[-9] * 3, [9] * 3, [0.3, 1, 2]], "<f4"), random.integers(3, size=(4, 7)).astype("<u2")
    trees = splits.tobytes(), *(random.normal(size=(4, width)).astype("<f4").tobytes() for width in (7, 8))
    ranker = StoredRanker(names, linear.tobytes(), 0.5, 3, *trees, sources=list(components.sources))
    write_model(site.store, 1, StoredModel({"new": ranker}))
    learning_record(site.store).amend(version=1)


def test_every_loop_gives_the_same_results_interpreted_and_compiled(tmp_path, monkeypatch):
    serve_a_random_ranker(site := open_shop(tmp_path))
    unused = set(tiered._loops)
    tiered.compile_loops()

    def compare(loop, compiled):
        def both(*arguments):
            unused.discard(loop)
            interpreted, result = loop.function(*copy.deepcopy(arguments)), compiled(*arguments)
            for one, other in zip(as_tuple(interpreted), as_tuple(result), strict=True):
                np.testing.assert_allclose(one, other, rtol=1e-12, err_msg=loop.function.__name__)
                assert np.ndim(one) == 0 or one.dtype == other.dtype
            return result

        monkeypatch.setattr(loop, "compiled", both)

    for each in tiered._loops:
        compare(each, each.compiled)
    for scoring in ("blend", "learned"):
        for rules in ({}, {"seen": True, "type": "buy"}, {"item": ["tent0", "lamp1"], "where": "price<40"}):
            assert site.recommender.recommend("u1", filters=Filters(**rules), scoring=scoring, explain=True).items
    assert site.recommender.similar("tent13").items
    (untyped := Site(tmp_path / "untyped")).commit([*example_events(), {"user_id": 1, "item_id": 101}])
    assert untyped.recommender.recommend(1).items
    assert [each.function.__qualname__ for each in unused] == []


def test_a_server_whose_loops_are_cached_loads_no_large_library_that_it_can_do_without(site):
    Components()
    tiered.compile_loops()
    code = """
import sys, tandem.serving.api
tandem.serving.api.create_app(tandem.load_settings(), {})
tandem.serving.api.compile_loops()
print(*sys.modules)"""
    imported = site.run(command=[sys.executable, "-c", code]).out.split()
    assert "numba" in imported and not {"pyarrow", "scipy.linalg", "cryptography", "pandas"} & set(imported)
