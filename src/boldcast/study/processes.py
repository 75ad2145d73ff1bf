"""Forked workers, which share the parent's arrays without copying them."""

import os
import threading
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context, parent_process


@contextmanager
def open_fork_pool(worker_count: int) -> Iterator[ProcessPoolExecutor]:
    """Yield a pool whose workers exit when their parent does, even if it is killed."""
    with warnings.catch_warnings():
        # The other threads are Arrow's and OpenBLAS's idle pools, which have fork handlers.
        warnings.filterwarnings("ignore", r"This process .* is multi-threaded", DeprecationWarning)
        with ProcessPoolExecutor(worker_count, get_context("fork"), _watch_parent) as pool:
            yield pool


def _watch_parent() -> None:
    def exit_with_parent() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()
