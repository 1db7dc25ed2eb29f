"""A server makes its lists on the event loop's own thread. One that has to wait steps aside, and the loop goes on.

Handing each list to another thread and back would cost a fifth of its time, and each handover can wait for a busy core.
"""

import asyncio
import threading
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from tandem.model.waiting import Task

T = TypeVar("T")

MOST_IDLE = 64


class _Done(NamedTuple):
    result: Any


class _ReusedTask(Task):
    def run(self, work: Callable[[], object]) -> None:
        while True:
            work = self.parent.switch(_Done(work()))


class Tasks(threading.local):
    """Each is used again by its own thread, since a new one has to ask the system for memory."""

    def __init__(self, deadline_seconds: float) -> None:
        self._seconds = deadline_seconds
        self._idle: list[Task] = []

    async def run(self, work: Callable[[], T]) -> T:
        task = self._idle.pop() if self._idle else _ReusedTask()
        task.loop, task.seconds, task.is_late = asyncio.get_running_loop(), self._seconds, False
        step = task.switch(work)
        while not isinstance(step, _Done):
            try:
                awaited = await step
            except Exception as error:
                step = task.throw(error)
            else:
                step = task.switch(awaited)
        if len(self._idle) < MOST_IDLE:
            self._idle.append(task)
        result: T = step.result
        return result
