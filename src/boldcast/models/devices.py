"""Choosing the device, and making work on it repeatable and free of launch overhead."""

import logging
import os
from collections import Counter
from collections.abc import Callable

import torch

from boldcast.study.errors import StudyError

_WARM_UP_CALLS = 3
log = logging.getLogger(__name__)


def choose_device(wanted: str) -> str:
    if wanted == "cpu" or not torch.cuda.is_available():
        if wanted == "cuda":
            raise StudyError("device is cuda, but this job has no GPU. Set `device: auto` or cpu.")
        log.info("Device: cpu, %d threads", torch.get_num_threads())
        return "cpu"
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.backends.cudnn.deterministic = True
    log.info("Device: cuda, %s", torch.cuda.get_device_name())
    return "cuda"


class Replayed:
    """Calls `work(rows)`. On a GPU it records that as a CUDA graph for each batch size, and then
    replays it: these networks are so small that launching their kernels costs more than they do."""

    def __init__(self, work: Callable[[torch.Tensor], None], recordable: bool) -> None:
        self._work, self._recordable = work, recordable
        self._calls: Counter[int] = Counter()
        self._graphs: dict[int, tuple[torch.cuda.CUDAGraph, torch.Tensor]] = {}

    def __call__(self, rows: torch.Tensor) -> None:
        size = len(rows)
        self._calls[size] += 1
        if not (rows.is_cuda and self._recordable) or self._calls[size] <= _WARM_UP_CALLS:
            self._work(rows)
            return
        if size not in self._graphs:
            graph, slot = self._graphs[size] = torch.cuda.CUDAGraph(), rows.clone()
            graph.capture_begin()
            self._work(slot)
            graph.capture_end()
        graph, slot = self._graphs[size]
        slot.copy_(rows)
        graph.replay()
