"""The established programs: AFNI's 3dvolreg for motion, and ANTs for every registration."""

import nibabel as nb
import numpy as np
from scipy import io

from boldcast.atlases.template import Template
from boldcast.atlases.volume import Volume
from boldcast.imaging import transforms
from boldcast.imaging.interfaces import scratch

# isort: split
from nipype.interfaces import afni, ants  # After `interfaces`, which turns nipype's ping off.

ATTEMPTS = 1


def correct_bias(t1w: Volume) -> Volume:
    with scratch():
        t1w.with_data(t1w.data.clip(0)).save("t1w.nii")
        ants.N4BiasFieldCorrection(
            input_image="t1w.nii", output_image="out.nii", shrink_factor=4, num_threads=1
        ).run()
        return t1w.with_data(Volume.load("out.nii").data)


def register(t1w: Volume, template: Template, attempt: int) -> Volume:
    """The stages and settings of antsRegistrationSyN.sh, masked in its last stage."""
    with scratch():
        t1w.save("t1w.nii")
        template.head.save("head.nii")
        template.head.with_data(template.surroundings).save("mask.nii")
        fitted = _registration(
            fixed_image="head.nii",
            moving_image="t1w.nii",
            initial_moving_transform_com=1,
            fixed_image_masks=["NULL", "mask.nii", "mask.nii"],
            transforms=["Rigid", "Affine", "SyN"],
            transform_parameters=[(0.1,), (0.1,), (0.1, 3.0, 0.0)],
            metric=["MI", "MI", "CC"],
            radius_or_number_of_bins=[32, 32, 2],
            sampling_strategy=["Regular", "Regular", "None"],
            sampling_percentage=[0.25, 0.25, 1.0],
            number_of_iterations=[[1000, 500, 250, 100]] * 2 + [[100, 70, 50, 20]],
            shrink_factors=[[8, 4, 2, 1]] * 3,
            smoothing_sigmas=[[3, 2, 1, 0]] * 3,
        )
        ants.ApplyTransforms(
            input_image="t1w.nii",
            reference_image="head.nii",
            transforms=fitted[::-1],
            print_out_composite_warp_file=True,
            output_image="field.nii",
        ).run()
        return template.head.with_data(transforms.read_field("field.nii").data)


def realign(series: Volume, reference: Volume) -> tuple[np.ndarray, np.ndarray]:
    with scratch():
        series.save("series.nii")
        reference.save("reference.nii")
        afni.Volreg(
            in_file="series.nii", basefile="reference.nii", out_file="out.nii", oned_file="m.1D"
        ).run()
        moved = nb.load("out.nii", mmap=False).get_fdata(dtype=np.float32)
        return moved, np.loadtxt("m.1D", ndmin=2)


def align_rigidly(brain: Volume, bold: Volume) -> np.ndarray:
    """The matrix that takes points of the T1w brain to the BOLD reference."""
    with scratch():
        brain.save("brain.nii")
        bold.save("bold.nii")
        (fitted,) = _registration(
            fixed_image="bold.nii",
            moving_image="brain.nii",
            initial_moving_transform_com=1,
            transforms=["Rigid"],
            transform_parameters=[(0.1,)],
            metric=["MI"],
            radius_or_number_of_bins=[32],
            number_of_iterations=[[200, 100, 50]],
            shrink_factors=[[4, 2, 1]],
            smoothing_sigmas=[[1.5, 0.7, 0.3]],
        )
        stored = io.loadmat(fitted)
    parameters = next(value for name, value in stored.items() if name.startswith("Affine"))
    return np.linalg.inv(transforms.from_itk(parameters.ravel(), stored["fixed"].ravel()))


def _registration(**settings: object) -> list[str]:
    stages = len(settings["transforms"])  # type: ignore[arg-type]
    run = ants.Registration(
        metric_weight=[1.0] * stages,
        sigma_units=["vox"] * stages,
        convergence_threshold=[1e-6] * stages,
        convergence_window_size=[10] * stages,
        use_histogram_matching=False,
        winsorize_lower_quantile=0.005,
        winsorize_upper_quantile=0.995,
        float=True,
        random_seed=1,
        num_threads=1,
        **settings,
    ).run()
    return run.outputs.forward_transforms
