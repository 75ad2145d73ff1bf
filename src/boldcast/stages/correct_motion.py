"""One BOLD run: non-steady-state volumes, head motion, echoes and slice timing."""

from functools import partial
from pathlib import Path

import numpy as np

from boldcast.atlases.volume import Volume, save_image
from boldcast.imaging import confounds, motion, timing
from boldcast.imaging.engines import load_engine
from boldcast.imaging.headers import Source
from boldcast.study import paths
from boldcast.study.jobs import Job, Record


def run(job: Job) -> Record:
    settings, tr = job.settings, job.settings["tr"]
    echoes = [Source(job.file(f"echo-{number + 1}")) for number in range(len(job.files))]
    first = echoes[0]
    first.note_tr(tr)
    dummies = None if settings["dummy_scans"] == "auto" else settings["dummy_scans"]
    moved = motion.realign(echoes, dummies, load_engine(settings["engine"]))

    series, slice_times = moved.echoes[0], settings.get("slice_times")
    # Tissue that moves out of the field of view leaves zeros, which must reach no ROI.
    steady = series.min(axis=3) > 0.25 * series.mean(axis=3, dtype=np.float32)
    axis, sense = first.axis(settings.get("slice_axis", 2))
    if slice_times and len(slice_times) != first.shape[axis]:
        first.notes.append(
            f"slice timing was not corrected: SliceTiming has {len(slice_times)} values "
            f"for {first.shape[axis]} slices"
        )
        slice_times = None
    if slice_times or len(echoes) > 1:
        times = np.array(slice_times)[::sense][moved.box[axis]] if slice_times else None
        middle = (min(slice_times) + max(slice_times)) / 2 if slice_times else 0
        echo_times = settings.get("echo_times")
        series = timing.combine_and_shift(moved.echoes, tr, echo_times, times, axis, middle)

    path = partial(paths.derivative, job.key, "func")
    files = {
        "bold": path("desc-preproc_bold.nii"),
        "reference": path("boldref.nii.gz"),
        "steady": path("desc-steady_mask.nii.gz"),
        "motion": path("desc-motion_timeseries.tsv"),
    }
    _save_series(Volume(series, moved.affine), moved.scale, tr, files["bold"])
    reference = Volume(series.mean(axis=3, dtype=np.float32) * moved.scale, moved.affine)
    reference.save(files["reference"])
    reference.with_data(steady).save(files["steady"])
    columns = dict(zip(confounds.MOTION, moved.parameters.T, strict=True))
    confounds.save_confounds(confounds.with_displacement(columns), files["motion"])
    quality = {
        "tr": tr,
        "volumes": series.shape[3],
        "dummy_volumes": moved.dummies,
        "echoes": len(echoes),
        "slice_timing_corrected": bool(slice_times),
    }
    return Record(files, quality, notes=first.notes)


def _save_series(series: Volume, scale: float, tr: float, path: Path) -> None:
    image = series.image()
    image.header.set_slope_inter(scale, 0)
    image.header.set_zooms((*series.voxel_mm, tr))
    save_image(image, path)
