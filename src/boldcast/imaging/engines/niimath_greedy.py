"""The default engine: niimath for bias and motion, greedy for the warp."""

from pathlib import Path

import nibabel as nb
import numpy as np
from nibabel.affines import apply_affine

from boldcast.atlases.template import Template
from boldcast.atlases.volume import Volume
from boldcast.imaging import transforms
from boldcast.imaging.affine import fit_affine
from boldcast.imaging.interfaces import GreedyWarp, Niimath, scratch
from boldcast.study.files import read_json

# Two levels, 4 and 2 mm: at 8 mm the scalp and the cortex merge, and the warp can swap them.
_WARP_OPTIONS = "-m NCC 2x2x2 -n 60x14 -s 1.1vox 0.55vox -e 1.25"
ATTEMPTS = 2


def correct_bias(t1w: Volume) -> Volume:
    with scratch():
        t1w.save("t1w.nii")
        t1w.with_data(t1w.data > t1w.data.mean() / 2).save("head.nii")
        shrink = max(round(7.5 / t1w.voxel_mm.mean()), 1)
        Niimath(in_file="t1w.nii", operations=f"-n4 -shrink {shrink} -weight head.nii").run()
        return t1w.with_data(Volume.load("out.nii").data)


def register(t1w: Volume, template: Template, attempt: int) -> Volume:
    head = template.head
    box = head.box_around(template.mask, margin_mm=6)
    affine = _whole_head_affine(t1w, template) if attempt else fit_affine(t1w, template)
    with scratch():
        t1w.save("t1w.nii")
        np.savetxt("affine.mat", affine)
        head.cropped(box).save("head.nii")
        head.with_data(template.surroundings).cropped(box).save("mask.nii")
        GreedyWarp(
            fixed="head.nii",
            fixed_mask="mask.nii",
            moving="t1w.nii",
            affine="affine.mat",
            options=_WARP_OPTIONS,
        ).run()
        warp = transforms.unfolded(transforms.read_field("warp.nii"))
    margins = [(edge.start, size - edge.stop) for edge, size in zip(box, head.shape, strict=True)]
    whole = head.with_data(np.pad(warp.data, [*margins, (0, 0)], mode="edge"))
    moved = apply_affine(affine, transforms.destinations(whole)) - head.points()
    return whole.with_data(moved.reshape(whole.data.shape).astype(np.float32))


def realign(series: Volume, reference: Volume) -> tuple[np.ndarray, np.ndarray]:
    with scratch():
        series.save("series.nii")
        reference.save("reference.nii")
        options = "-moco -ref reference.nii -1Dfile motion.1D"
        Niimath(in_file="series.nii", operations=options).run()
        moved = np.asarray(nb.load("out.nii", mmap=False).dataobj)
        return moved, np.loadtxt("motion.1D", ndmin=2)


def _whole_head_affine(t1w: Volume, template: Template) -> np.ndarray:
    with scratch():
        t1w.save("t1w.nii")
        template.head.save("head.nii")
        template.head.with_data(template.surroundings).save("near.nii")
        options = "-allineate head.nii -weight near.nii -savemat affine.json -nearest"
        Niimath(in_file="t1w.nii", operations=options).run()
        return np.array(read_json(Path("affine.json"))["fixed_to_moving"])
