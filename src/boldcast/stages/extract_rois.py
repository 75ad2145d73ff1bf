"""One run's ROI signals and confounds, for every atlas, from its native voxels."""

from pathlib import Path

import numpy as np
from nibabel.affines import apply_affine
from scipy import sparse

from boldcast.atlases.template import Template, tissue_level
from boldcast.atlases.volume import Volume
from boldcast.imaging import extraction, transforms
from boldcast.imaging.confounds import read_confounds
from boldcast.imaging.headers import Source
from boldcast.imaging.signal_files import AtlasSignals
from boldcast.study.jobs import Job, Record


def run(job: Job) -> Record:
    anatomy, motion = job.before("normalize_anatomy").files, job.before("correct_motion")
    coregistration = job.before("coregister").files
    in_t1w = transforms.destinations(transforms.read_field(anatomy["t1w_to_template"]))
    in_bold = apply_affine(transforms.read_rigid(coregistration["t1w_to_bold"]), in_t1w)
    if "distortion" in coregistration:
        in_bold += transforms.vectors_at(
            transforms.read_field(coregistration["distortion"]), in_t1w
        )
    usable = Volume.load(coregistration["usable"])

    regions = _nuisance_regions(Template.load(job.settings["space"]), anatomy, in_t1w)
    nuisance = extraction.averaging(regions, in_bold, usable)
    voxels = [extraction.strongest_voxels(nuisance.matrix[[row]]) for row in (0, 1)]
    atlases = AtlasSignals(job.context["atlases"], in_bold, usable)
    signals, means, white, fluid = atlases.extract(
        Source(Path(motion.files["bold"])).blocks(), [nuisance.matrix, *voxels]
    )

    confounds = read_confounds(Path(motion.files["motion"]))
    means[:, nuisance.coverage == 0] = np.nan
    confounds |= dict(zip(("white_matter", "csf", "global_signal"), means.T, strict=True))
    for letter, series in (("w", white), ("c", fluid)):
        components = extraction.noise_components(series, motion.quality["tr"])
        confounds |= {f"{letter}_comp_cor_{at:02}": c for at, c in enumerate(components.T)}
    return atlases.save(job.key, signals, confounds)


def _nuisance_regions(
    template: Template, anatomy: dict[str, str], in_t1w: np.ndarray
) -> sparse.csr_array:
    """White matter and ventricles where the template and the participant agree; the brain."""
    t1w, brain = Volume.load(anatomy["t1w"]), Volume.load(anatomy["brain"]).data > 0
    regions = np.array([template.deep_white_matter(), template.ventricles(), template.mask])
    regions = regions.reshape(3, -1)
    for region, purest in zip(regions, (2, 0), strict=False):
        impurity = abs(tissue_level(t1w.sample(in_t1w[region]), t1w.data[brain]) - purest)
        # With slit-like ventricles no voxel is pure, and the purest quarter serves.
        region[region] = impurity <= max(0.2, np.percentile(impurity, 25))
    return sparse.csr_array(regions.astype(np.float32))
