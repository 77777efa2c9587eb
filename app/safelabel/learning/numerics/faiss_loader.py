"""Importing faiss, which is slow to import and which a model that fell back never needs."""

import os
from functools import cache
from importlib import import_module
from types import ModuleType

from threadpoolctl import threadpool_info

_SETTING = "OPENBLAS_CORETYPE"
_KERNELS = {
    **dict.fromkeys(("SkylakeX", "Cooperlake", "SapphireRapids"), "SkylakeX"),
    **dict.fromkeys(("Haswell", "Zen"), "Haswell"),
}
_MULTIPLIED_FROM = 2**14
"""Values in the rows of one search. Below its own threshold of 128,000, which suits many threads,
faiss compares one pair at a time. On one thread that takes three times as long."""


@cache
def load_faiss() -> ModuleType:
    faiss = _import_with_numpy_kernels()
    threshold = faiss.cvar.distance_compute_blas_threshold
    faiss.cvar.distance_compute_blas_threshold = min(threshold, _MULTIPLIED_FROM)
    return faiss


def _import_with_numpy_kernels() -> ModuleType:
    """Those that NumPy's OpenBLAS chose for this processor.

    faiss's wheel brings an old OpenBLAS, which takes a processor that it does not know for one
    from 2004, and then multiplies several times slower.
    """
    chosen = (library.get("architecture") for library in threadpool_info())
    kernels = next((_KERNELS[name] for name in chosen if name in _KERNELS), None)
    if kernels is None or _SETTING in os.environ:
        return import_module("faiss")
    os.environ[_SETTING] = kernels
    try:
        return import_module("faiss")
    finally:
        os.environ.pop(_SETTING, None)
