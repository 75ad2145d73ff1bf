"""One run's ROI signals and confounds, from fMRIPrep's derivatives."""

import numpy as np

from boldcast.atlases.template import Template
from boldcast.atlases.volume import Volume
from boldcast.imaging import transforms
from boldcast.imaging.confounds import from_fmriprep
from boldcast.imaging.headers import Source
from boldcast.imaging.signal_files import AtlasSignals
from boldcast.study.errors import ScanFault
from boldcast.study.jobs import Job, Record


def run(job: Job) -> Record:
    settings, bold = job.settings, Source(job.file("bold"))
    bold.note_tr(settings["tr"])
    sidecar = job.file("confounds_sidecar") if "confounds_sidecar" in job.files else None
    confounds, dummies = from_fmriprep(job.file("confounds"), sidecar)
    if (rows := len(confounds["trans_x"])) != bold.volumes:
        raise ScanFault(f"the confounds have {rows} rows, but the BOLD has {bold.volumes} volumes")
    dummies = dummies if settings["dummy_scans"] == "auto" else settings["dummy_scans"]
    if bold.volumes - dummies < 2:
        raise ScanFault(f"too short: {bold.volumes} volumes, of which {dummies} are dropped")

    usable = Volume(bold.read(dummies, dummies + 1)[..., 0] != 0, bold.affine)
    if "mask" in job.files:
        mask = Source(job.file("mask")).volume()
        usable = usable.with_data(usable.data & (mask.onto(usable).data > 0.5))
    if carry := job.context["transform"]:
        points = transforms.destinations(transforms.read_field(carry))
    else:
        points = Template.load(settings["space"]).head.points()
    atlases = AtlasSignals(job.context["atlases"], points, usable)
    (signals,) = atlases.extract(bold.blocks(dummies))

    trimmed = {name: np.array(values[dummies:]) for name, values in confounds.items()}
    trimmed["framewise_displacement"][0] = 0
    quality = {"tr": settings["tr"], "volumes": len(signals), "dummy_volumes": dummies}
    return atlases.save(job.key, signals, trimmed).after([Record({}, quality, notes=bold.notes)])
