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


@cache
def load_faiss() -> ModuleType:
    """With the kernels that NumPy's OpenBLAS chose for this processor.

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
