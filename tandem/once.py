"""A property that is worked out when it is first read."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class once(Generic[T]):
    """Like `functools.cached_property`, which in Python 3.11 makes all threads share one lock."""

    def __init__(self, work: Callable[[Any], T]) -> None:
        self._work, self.__doc__ = work, work.__doc__

    def __get__(self, instance: Any, _: object = None) -> T:
        value = instance.__dict__[self._work.__name__] = self._work(instance)
        return value
