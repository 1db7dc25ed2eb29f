"""The long-running process: both queries, and for `tandem run` the nightly jobs and the API beside them."""

import logging
import threading

from tandem.batch.train import needs_adoption, train
from tandem.settings import Settings
from tandem.streaming import supervisor

log = logging.getLogger(__name__)


def stream(settings: Settings, stop: threading.Event, *, drain: bool = False, skip_gap: bool = False, job: str = "stream") -> None:
    if needs_adoption(settings):
        log.info("Taking over the old script's models and articles, once")
        train(settings, adopt=True)
    supervisor.stream(settings, stop, drain=drain, skip_gap=skip_gap, job=job)
