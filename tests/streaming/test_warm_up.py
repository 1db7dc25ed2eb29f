import pytest
from pyspark import TaskContext

from tandem.streaming import warm_up
from tandem.streaming.parameters import new_generation
from tests.support.waiting import eventually


@pytest.mark.parametrize("settings", [{}, {"events__weights": '{"view": 1}'}, {"ratings__similarity": "cosine"}])
def test_the_warm_up_reaches_the_last_loop_whatever_the_model(site, monkeypatch, settings):
    summed, sum_packed = [], warm_up.sum_packed
    monkeypatch.setattr(warm_up, "sum_packed", lambda *given: [summed.extend(r.users) for r in sum_packed(*given)])
    warm_up.load_loops(new_generation(site.set(**settings).settings, horizon=10**15))
    assert summed == [1, 1]


def test_each_core_gets_a_worker_that_has_loaded_the_loops(site, spark, tmp_path):
    generation, loaded = new_generation(site.settings), tmp_path / "loaded"

    def load():
        warm_up.load_loops(generation)
        (loaded / str(TaskContext.get().partitionId())).touch()

    loaded.mkdir()
    warm_up.start_workers(spark, load)
    assert eventually(lambda: {file.name for file in loaded.iterdir()} == {"0", "1"})
