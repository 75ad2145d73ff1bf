"""Speed of the models. It needs no imaging library, so it also runs on a bare GPU node."""

import json
import statistics
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from measure import Lacking, peers, row, timed

from boldcast.connectome.nodes import node_features
from boldcast.models.cohort import Cohort, Features
from boldcast.models.protocol import Recipe
from boldcast.models.registry import MODELS
from boldcast.study.paths import RESOURCES


def in_own_process(function, *arguments):
    """On one thread, for a peak memory of its own. Gives what it returns, and its usage."""
    program = (
        f"import json, sys; sys.path.insert(0, {str(Path(__file__).parent)!r});"
        "import bench_models;"
        f"print(json.dumps(bench_models.{function.__name__}(*{arguments!r})))"
    )
    usage = timed(
        "env", "OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1", sys.executable, "-c", program
    )
    return json.loads(usage.output), usage


def recipe(name, device, **settings):
    chosen = MODELS[name].settings(**settings).model_dump()
    return Recipe(name, chosen, device=device).on_device()


def nethgl_fits(device, epochs, splits):
    """Seconds in all, and for each epoch: 529 training and 109 validation scans of 450 ROIs."""
    random, scans = np.random.default_rng(0), [str(number) for number in range(638)]
    table = pd.DataFrame({"scan_id": scans, "label": random.integers(0, 2, 638), "tr": 2.0})
    held = {"features": {scan: random.standard_normal((450, 64), np.float32) for scan in scans}}
    rois = pd.read_csv(RESOURCES / "atlases/schaefer400-tian3.tsv", sep="\t")
    cohort = Cohort(table, Features(rois, held=held))
    chosen = recipe("nethgl", device, epochs=epochs, patience=epochs)
    started = time.perf_counter()
    for _ in range(splits):
        training = chosen.model.fit(chosen, cohort.take(range(529)), cohort.take(range(529, 638)))
    return time.perf_counter() - started, statistics.median(
        r["seconds"] for r in training.history[1:]
    )


def lgcif_epoch(device, patients):
    """Training and validation together: 70 ROIs, 200 frames and 52 clinical columns."""
    random, scans = np.random.default_rng(0), [str(number) for number in range(patients)]
    columns = [f"column{number}" for number in range(52)]
    table = pd.DataFrame(random.normal(size=(patients, 52)), columns=columns)
    table = table.assign(scan_id=scans, label=random.integers(0, 2, patients))
    shapes = {"series": (200, 70), "fisher_z": 70 * 69 // 2}
    held = {
        n: {scan: random.standard_normal(shape, np.float32) for scan in scans}
        for n, shape in shapes.items()
    }
    cohort = Cohort(table, Features(pd.DataFrame(index=range(70)), held=held))
    cut = round(0.835 * patients)
    chosen = replace(recipe("lgcif", device, epochs=6), columns=columns)
    training = chosen.model.fit(chosen, cohort.take(range(cut)), cohort.take(range(cut, patients)))
    return statistics.median(epoch["seconds"] for epoch in training.history[1:])


def lgcif_rows(device, peer):
    row("LGCIF-GNN's encoder alone, as `nn.GRU`", f"{peer:.3f} s")
    for patients in (164, 1640):
        epoch, usage = in_own_process(lgcif_epoch, device, patients)
        row(f"LGCIF-GNN epoch, {patients} patients", f"{epoch:.3f} s, {usage.gigabytes:.2f} GB")


def nethgl_statistics():
    from boldcast.explain.statistics import moderation
    from boldcast.simulate.trial import simulate_balances

    random = np.random.default_rng(0)
    series, started = random.normal(size=(240, 450)), time.perf_counter()
    for _ in range(766):
        node_features(series)
    halfway = time.perf_counter()
    moderation(*simulate_balances(random, 0), "active", 10_000, seed=0)
    return halfway - started, time.perf_counter() - halfway


def yardsticks(device):
    return json.loads(timed(sys.executable, peers() / "peer_models.py", device).output)


def on_cpu(_):
    """One thread, at the papers' sizes"""
    peer = yardsticks("cpu")
    (_, epoch), usage = in_own_process(nethgl_fits, "cpu", 4, 1)
    row("NetHGL epoch on edge lists", f"{peer['nethgl']:.2f} s")
    row("NetHGL epoch", f"{epoch:.2f} s: {peer['nethgl'] / epoch:.1f}x, {usage.gigabytes:.2f} GB")
    lgcif_rows("cpu", peer["lgcif"])
    (nodes, permutations), _ = in_own_process(nethgl_statistics)
    row("Node features of 766 scans", f"{nodes:.1f} s")
    row("10,000 permutations of 24 networks", f"{permutations:.1f} s")


def on_gpu(_):
    """One GPU, at the papers' sizes"""
    import torch

    if not torch.cuda.is_available():
        raise Lacking("there is no CUDA device")
    peer = yardsticks("cuda")
    (seconds, epoch), _ = in_own_process(nethgl_fits, "cuda", 50, 10)
    row("Device", f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    row("NetHGL epoch on edge lists", f"{peer['nethgl']:.3f} s")
    row("NetHGL epoch", f"{epoch:.3f} s: {peer['nethgl'] / epoch:.1f}x")
    row("NetHGL, ten splits of 50 epochs", f"{seconds:.1f} s")
    lgcif_rows("cuda", peer["lgcif"])


BENCHMARKS = [on_cpu, on_gpu]
