"""One T1w to the template."""

from functools import partial

import numpy as np

from boldcast.atlases.template import Template, tissue_level
from boldcast.imaging import normalization, pictures, transforms
from boldcast.imaging.engines import load_engine
from boldcast.imaging.headers import Source
from boldcast.study import paths
from boldcast.study.jobs import Job, Record


def run(job: Job) -> Record:
    space, source = job.settings["space"], Source(job.file("t1w"))
    template = Template.load(space)
    anatomy = normalization.normalize(
        source.volume(), template, load_engine(job.settings["engine"])
    )
    path = partial(paths.derivative, job.key, "anat")
    files = {
        "t1w": path("desc-preproc_T1w.nii.gz"),
        "brain": path("desc-brain_mask.nii.gz"),
        "tissues": path("dseg.nii.gz"),
        "t1w_to_template": path(f"from-T1w_to-{space}_mode-image_xfm.nii.gz"),
    }
    t1w, field = anatomy.t1w, anatomy.t1w_to_template
    t1w.save(files["t1w"])
    t1w.with_data(anatomy.brain).save(files["brain"])
    bids_labels = np.array([3, 1, 2], np.uint8)  # CSF, grey and white matter
    levels = np.round(tissue_level(t1w.data, t1w.data[anatomy.brain])).astype(int)
    t1w.with_data(bids_labels[levels] * anatomy.brain).save(files["tissues"])
    transforms.save_field(field, files["t1w_to_template"])

    picture = paths.derivative(job.key, "figures", "desc-normalization_T1w.jpg")
    warped = template.head.with_data(
        t1w.sample(transforms.destinations(field)).reshape(field.shape)
    )
    brain = template.head.with_data(template.tissue > 0)
    centre = brain.points(template.mask).mean(axis=0)
    pictures.save_overlay(warped.sample, lambda at: brain.sample(at) > 0.5, centre, picture)
    quality = {"t1w": source.path.name, "t1w_alignment": anatomy.alignment}
    return Record(files, quality, {"normalization": picture}, source.notes)
