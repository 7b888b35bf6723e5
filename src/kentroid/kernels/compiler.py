"""The compile policy: the vector width, Numba's flags and the cache of machine code."""

import hashlib
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.codegen import get_host_cpu_features

Function = TypeVar("Function", bound=Callable[..., Any])


def _vector_bits() -> int:
    if forced := os.environ.get("KENTROID_VECTOR_BITS"):
        return int(forced)
    features = get_host_cpu_features().split(",")
    return 512 if "+avx512bw" in features else 256 if "+avx2" in features else 128


VECTOR_BITS = _vector_bits()

# Without Numba's runtime, kernels count no references and so cannot allocate.
_FLAGS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile an entry point on first use. It releases the GIL and is cached on disk."""
    dispatcher = numba.njit(nogil=True, **_FLAGS)(function)
    with suppress(RuntimeError):  # No folder is writable: each process compiles for itself.
        dispatcher._cache = FunctionCache(function)
        dispatcher._cache._cache_file = _CodeFiles(dispatcher._cache.cache_path, function.__name__)
    return cast(Function, dispatcher)


def step(function: Function) -> Function:
    """Compile a part of a kernel into its callers. Python cannot call it."""
    return cast(Function, numba.njit(forceinline=True, no_cpython_wrapper=True, **_FLAGS)(function))


class _CodeFiles(IndexDataCacheFile):  # type: ignore[misc]
    """One file a signature, named after all that its code depends on.

    Numba's own index misses edits to callees in other files, and two processes that compile
    different signatures at once can leave it pointing at the wrong code.
    """

    def __init__(self, folder: str, name: str) -> None:
        super().__init__(folder, name, None)
        self._name = name

    def save(self, key: object, code: object) -> None:
        with suppress(OSError):
            self._save_data(self._file_name(key), code)

    def load(self, key: object) -> object:
        with suppress(OSError):
            return self._load_data(self._file_name(key))
        return None

    def _file_name(self, key: object) -> str:
        inputs = repr((key, _sources_digest(), VECTOR_BITS, numba.__version__, sys.version))
        return f"{self._name}-{hashlib.sha256(inputs.encode()).hexdigest()[:24]}.nbc"


@cache
def _sources_digest() -> str:
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
