"""Estimates the mutation strengths at which a target stays reliable, from one trial per point.

Importing this package imports numpy and scipy.
"""

import importlib
import os

_THREADS = "OPENBLAS_NUM_THREADS"


def _load_with_one_thread() -> None:
    """The matrices are small, and on a busy machine threads that wait for each other make a fit
    ten times slower. OpenBLAS reads the variable once, as it loads."""
    stated = _THREADS in os.environ
    os.environ.setdefault(_THREADS, "1")
    try:
        importlib.import_module("scipy.linalg")
    finally:
        if not stated:
            del os.environ[_THREADS]  # the user's own code inherits the environment


_load_with_one_thread()
