"""A server makes its lists on the event loop's own thread. One that has to wait steps aside, and the loop goes on.

Handing each list to another thread and back would cost a fifth of its time, and each handover can wait for a busy core.
A list runs in a greenlet, so the code that makes it is the same ordinary code that a command runs. It must hold no lock
while it waits.
"""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple, TypeVar

from greenlet import getcurrent, greenlet

T = TypeVar("T")

MOST_IDLE = 64


class Task(greenlet):  # type: ignore[misc]
    """It works for one request at a time."""

    seconds: float  # that the request may still wait for the store
    is_late: bool  # whether it has had to do without some read

    def run(self, work: Callable[[], object]) -> None:
        while True:
            work = self.wait(_Done(work()))

    def wait(self, step: "Awaitable[T] | _Done") -> T:
        result: T = self.parent.switch(step)
        return result


class _Done(NamedTuple):
    result: Any


class Tasks(threading.local):
    """Each is used again by its own thread, since a new one has to ask the system for memory."""

    def __init__(self, deadline_seconds: float) -> None:
        self._seconds = deadline_seconds
        self._idle: list[Task] = []

    async def run(self, work: Callable[[], T]) -> T:
        task = self._idle.pop() if self._idle else Task()
        task.seconds, task.is_late = self._seconds, False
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


def current_task() -> Task | None:
    return task if isinstance(task := getcurrent(), Task) else None


def elsewhere(work: Callable[[], T]) -> T:
    """For work that takes long. A server does it on another thread, and answers other requests meanwhile."""
    task = current_task()
    return task.wait(asyncio.get_running_loop().run_in_executor(None, work)) if task else work()


def let_others_go() -> None:
    """For a walk that may take long."""
    if task := current_task():
        task.wait(asyncio.sleep(0))
