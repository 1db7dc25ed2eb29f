"""Where events wait for the stream: Kafka topics, or inbox folders that behave like them."""

from typing import Literal

from tandem.logs.base import Log
from tandem.settings import Settings

Kind = Literal["ratings", "articles"]
KINDS: tuple[Kind, ...] = ("ratings", "articles")


def open_log(settings: Settings, kind: Kind) -> Log:
    if settings.kafka.bootstrap_servers:
        from tandem.logs.kafka import KafkaLog

        return KafkaLog(settings.kafka, getattr(settings.kafka, f"{kind}_topic"))
    from tandem.logs.inbox import Inbox

    return Inbox(settings.path("inbox", kind))
