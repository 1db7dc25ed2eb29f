"""How the making of a list waits. In a server it steps aside for other requests, and gives up on the store in time.

A server runs each list in a greenlet, so the code that makes it is the same ordinary code that a command runs. It must
hold no lock while it waits.
"""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

from greenlet import getcurrent, greenlet

from tandem.errors import UnreachableError

if TYPE_CHECKING:  # It would take a tenth of a command's time.
    import asyncio

T = TypeVar("T")


class Task(greenlet):  # type: ignore[misc]
    """It works for one request at a time."""

    loop: "asyncio.AbstractEventLoop"
    seconds: float  # that the request may still wait for the store
    is_late: bool  # whether it has had to do without some read

    def wait(self, step: Awaitable[T]) -> T:
        result: T = self.parent.switch(step)
        return result


def current_task() -> Task | None:
    return task if isinstance(task := getcurrent(), Task) else None


def elsewhere(work: Callable[[], T]) -> T:
    """For work that takes long. A server does it on another thread, and answers other requests meanwhile."""
    task = current_task()
    return task.wait(task.loop.run_in_executor(None, work)) if task else work()


def let_others_go() -> None:
    """For a walk that may take long."""
    if task := current_task():
        turn = task.loop.create_future()
        task.loop.call_soon(lambda: None if turn.cancelled() else turn.set_result(None))
        task.wait(turn)


def in_time(read: Callable[[], T]) -> T | None:
    """In a server's request, None if the store does not answer by the deadline. Elsewhere the failure is raised."""
    try:
        return read()
    except UnreachableError:
        if (task := current_task()) is None:
            raise
        task.is_late = True
        return None


def is_late() -> bool:
    """Whether the current request has had to do without some read."""
    return (task := current_task()) is not None and task.is_late
