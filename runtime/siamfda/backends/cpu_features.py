"""Which low precisions this CPU has instructions for."""

import importlib
from functools import cache
from pathlib import Path

import numpy as np


@cache
def instruction_sets() -> tuple[str, ...]:
    """By NumPy's names, which it has on every system."""
    core = "numpy._core" if np.lib.NumpyVersion(np.__version__) >= "2.0.0" else "numpy.core"
    features = importlib.import_module(f"{core}._multiarray_umath").__cpu_features__
    return tuple(name for name, present in features.items() if present)


def has_int8_dot_products() -> bool:
    return "AVX512VNNI" in instruction_sets() or "ASIMDDP" in instruction_sets()


def has_fast_int8() -> bool:
    """Whether INT8 beats FP32. With AVX2 alone it does so by way of narrower weights."""
    return has_int8_dot_products() or "AVX2" in instruction_sets()


def has_fast_bf16() -> bool:
    """NumPy names BF16 only from 2.3 on, so Linux is asked too."""
    if "AVX512BF16" in instruction_sets():
        return True
    listing = Path("/proc/cpuinfo")
    return listing.is_file() and " avx512_bf16" in listing.read_text()
