"""The machine code of compiled loops, on disk. This is the only module that uses Numba's private cache interface.

Numba's own cache notices a change only in the file of the function that it compiled, and raises on a damaged file.
Here a file is named by a digest of all that went into it, and no path is part of that. So an upgrade never runs old
code, and installations with the same sources share their files.
"""

import ast
import contextlib
import functools
import gzip
import hashlib
import logging
import os
import pickle
import sys
import uuid
import zlib
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from tandem.cache import cache_folder

FILES_KEPT = 2000  # the most recently used, which is enough for about ten different installations

log = logging.getLogger(__name__)


def cached(loop: Any) -> Any:
    if not numba.config.DISABLE_JIT:
        loop._cache = _LoopCache(loop.py_func)
    return loop


class _LoopCache(NullCache):  # type: ignore[misc]
    def __init__(self, function: Any) -> None:
        self._function = function
        self._sources = _digest_of_sources(function.__module__)  # now, since an upgrade may replace them while we run

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)  # Numba's own cache loads the whole compiler here, which takes 0.4 s and 25 MB.
        try:
            file = self._file(signature, context.codegen())
            content = gzip.decompress(file.read_bytes())  # which checks the length and a checksum
            parts = pickle.loads(content)
        except (OSError, RuntimeError, EOFError, zlib.error):
            return None
        with contextlib.suppress(OSError):
            os.utime(file)  # which marks it as in use
        return CompileResult._rebuild(context, *parts)

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # the code holds addresses of this process
            return
        content = gzip.compress(dumps(result._reduce()), compresslevel=1)
        try:
            file = self._file(signature, result.codegen)
            file.parent.mkdir(0o700, parents=True, exist_ok=True)
            unfinished = file.with_name(f"{uuid.uuid4().hex}.tmp")
            unfinished.write_bytes(content)
            unfinished.replace(file)
        except (OSError, RuntimeError):  # the latter for a user without a home folder
            _warn_once()
        else:
            _remove_least_used(file.parent)

    def _file(self, signature: Any, codegen: Any) -> Path:
        function = self._function
        name = f"{function.__module__}.{function.__name__}"
        ingredients = (
            (self._sources, function.__qualname__, function.__code__.co_firstlineno, str(signature)),
            dumps([cell.cell_contents for cell in function.__closure__ or ()]),
            (sys.implementation.cache_tag, numba.__version__, llvmlite.__version__, np.__version__),
            codegen.magic_tuple(),  # the processor
            sorted(variable for variable in os.environ.items() if variable[0].startswith("NUMBA_")),
        )
        return cache_folder() / "loops" / f"{name}-{hashlib.sha256(repr(ingredients).encode()).hexdigest()[:32]}.gz"


@functools.cache
def _digest_of_sources(module: str) -> str:
    """A loop can reach only its own module, and those of ours that it imports, directly or through others."""
    reached = [module]
    for name in reached:
        reached += sorted(_read(name)[1].difference(reached))
    return hashlib.sha256(b"".join(_read(name)[0] for name in reached)).hexdigest()


@functools.cache
def _read(module: str) -> tuple[bytes, frozenset[str]]:
    """The digest of a module's source, and the modules of its own package that it imports at the top."""
    source, names = Path(str(sys.modules[module].__file__)).read_bytes(), set[str]()
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.Import):
            names |= {each.name for each in statement.names}
        elif isinstance(statement, ast.ImportFrom):
            names |= {str(statement.module), *(f"{statement.module}.{each.name}" for each in statement.names)}
    ours = {"tandem", module.partition(".")[0]}
    imported = (name for name in names if name.partition(".")[0] in ours and name in sys.modules)
    return hashlib.sha256(source).digest(), frozenset(imported)


def _remove_least_used(folder: Path) -> None:
    with contextlib.suppress(OSError):  # another process is doing the same
        for file in sorted(folder.iterdir(), key=lambda file: -file.stat().st_mtime)[FILES_KEPT:]:
            file.unlink()


@functools.cache
def _warn_once() -> None:
    log.warning(
        "Tandem cannot write to its cache folder, so each process compiles its loops again, which takes up to a minute."
        " Set XDG_CACHE_HOME to a folder that only this user may write to."
    )
