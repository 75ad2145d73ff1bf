"""One BOLD run to its T1w, with distortion where a field map gives it."""

from functools import partial
from pathlib import Path

import numpy as np
from nibabel.affines import apply_affine

from boldcast.atlases.volume import Volume
from boldcast.imaging import coregistration, pictures, transforms
from boldcast.imaging.bias import flatten
from boldcast.imaging.coregistration import MIN_ALIGNMENT, Target
from boldcast.study import paths
from boldcast.study.jobs import Job, Record

_MIN_BRIGHTNESS = 0.15


def run(job: Job) -> Record:
    anatomy, motion = job.before("normalize_anatomy").files, job.before("correct_motion").files
    t1w, brain = Volume.load(anatomy["t1w"]), Volume.load(anatomy["brain"]).data > 0
    target = Target.of(t1w, brain, transforms.read_field(anatomy["t1w_to_template"]))
    flat = flatten(Volume.load(motion["reference"]))
    path = partial(paths.derivative, job.key, "func")
    files = {
        "t1w_to_bold": path("from-boldref_to-T1w_mode-image_xfm.txt"),
        "usable": path("desc-usable_mask.nii.gz"),
    }

    if by_ants := job.settings["engine"] == "afni-ants":
        from boldcast.imaging.engines.afni_ants import align_rigidly

        matrix = align_rigidly(t1w.with_data(t1w.data * brain), flat)
    else:
        matrix = coregistration.search(flat, target)
    shifts = None
    if field_map := job.settings["field_map"]:
        from boldcast.imaging import distortion  # Only here: it brings nipype's start-up.

        given = {role: Path(file) for role, file in job.files.items()}
        shifts = distortion.shifts_on_anatomy(given, field_map, target, matrix)
        files["distortion"] = path("space-T1w_desc-distortion_xfm.nii.gz")
        transforms.save_field(shifts, files["distortion"])
    distorted = partial(transforms.vectors_at, shifts)
    if shifts is not None:
        matrix = coregistration.search(flat, target, distorted)
    refined = None if by_ants else coregistration.refine(flat, target, matrix, distorted)
    matrix = matrix if refined is None else refined
    alignment = coregistration.alignment(flat, target, matrix, distorted)

    transforms.save_rigid(matrix, files["t1w_to_bold"])
    usable = (flat.data > _MIN_BRIGHTNESS) & (Volume.load(motion["steady"]).data > 0)
    flat.with_data(usable).save(files["usable"])
    picture = paths.derivative(job.key, "figures", "desc-coregistration_bold.jpg")
    pictures.save_overlay(
        lambda points: flat.sample(apply_affine(matrix, points) + distorted(points)),
        lambda points: target.tissue.sample(points) > 1.5,
        np.mean(t1w.points(brain), axis=0),
        picture,
    )
    quality = {
        "bold_alignment": alignment,
        "boundary_refined": refined is not None,
        "distortion_corrected": shifts is not None,
    }
    fault = f"the BOLD did not align to the T1w (alignment {alignment:.2f}, under {MIN_ALIGNMENT})"
    fault_if_any = None if alignment >= MIN_ALIGNMENT else fault
    return Record(files, quality, {"coregistration": picture}, fault=fault_if_any)
