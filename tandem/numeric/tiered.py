"""Loops that start out as plain Python, and are compiled once that pays.

Numba takes most of a second to start, which is more than a command needs for its one list. So the loops of the read
side are interpreted until they have taken about as long. They must give the same results either way, and therefore do
their arithmetic in 64 bits. They keep the interpreter's lock, since handing it over costs more than they do.
"""

import threading
import time
import typing
from collections.abc import Callable
from typing import Annotated, Any, TypeVar, cast

from tandem.numeric.arrays import Array

Function = TypeVar("Function", bound=Callable[..., Any])

# A loop is compiled for the types that its parameters are annotated with, so it can be before its first call.
Ints = Annotated[Array, "int64", 1, "A"]
ShortInts = Annotated[Array, "int32", 1, "A"]
TinyInts = Annotated[Array, "int8", 1, "A"]
Floats = Annotated[Array, "float64", 1, "A"]
IntRows = Annotated[Array, "int64", 2, "C"]
FloatRows = Annotated[Array, "float64", 2, "C"]
Matrix = Annotated[Array, "float64", 2, "A"]
ShortFloatRows = Annotated[Array, "float32", 2, "C"]

PATIENCE_SECONDS = 0.5

_loops: list["_Loop"] = []
_helpers: list[Callable[..., Any]] = []
_compiling = threading.Lock()
_interpreted_seconds = 0.0


class _Loop:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.compiled: Callable[..., Any] | None = None

    def __call__(self, *arguments: Any) -> Any:
        global _interpreted_seconds
        if self.compiled is None and _interpreted_seconds > PATIENCE_SECONDS and not _compiling.locked():
            compile_loops()
        if self.compiled:
            return self.compiled(*arguments)
        began = time.perf_counter()
        result = self.function(*arguments)
        _interpreted_seconds += time.perf_counter() - began
        return result


def loop(function: Function) -> Function:
    _loops.append(_Loop(function))
    return cast(Function, _loops[-1])


def loop_helper(function: Function) -> Function:
    """For a function that loops call."""
    _helpers.append(function)
    return function


def compile_loops(stop: threading.Event | None = None) -> None:
    """Compile all that have been imported. Other threads go on interpreting meanwhile."""
    with _compiling:
        import numba

        from tandem.numeric.loop_cache import cached

        def numba_type(kind: Any) -> Any:
            if typing.get_origin(kind) is not Annotated:
                return numba.typeof(kind())
            element, dimensions, layout = kind.__metadata__
            return numba.types.Array(getattr(numba, element), dimensions, layout, readonly=True, aligned=False)

        while _helpers:
            numba.extending.register_jitable(forceinline=True, error_model="numpy")(_helpers.pop())
        for each in _loops:
            if each.compiled is None and not (stop and stop.is_set()):
                kinds = (kind for name, kind in each.function.__annotations__.items() if name != "return")
                compiled = cached(numba.njit(error_model="numpy")(each.function))
                compiled.compile(tuple(map(numba_type, kinds)))
                compiled.disable_compile()
                each.compiled = compiled
