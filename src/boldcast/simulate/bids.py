"""Writing simulated images as a BIDS dataset."""

from pathlib import Path
from typing import Any

from boldcast.atlases.volume import Volume, save_image
from boldcast.simulate.heads import Sequence
from boldcast.study.files import write_json


def write_bold(path: Path, series: Volume, sequence: Sequence, **sidecar: Any) -> None:
    image = series.image()
    image.header.set_zooms((*series.voxel_mm, sequence.tr))
    save_image(image, path)
    described = {
        "TaskName": "rest",
        "RepetitionTime": sequence.tr,
        "SliceTiming": sequence.slice_times.round(4).tolist(),
        "SliceEncodingDirection": "ijk"[sequence.slice_axis],
    }
    write_json(path.with_name(path.name.split(".")[0] + ".json"), described | sidecar)


def write_description(root: Path) -> None:
    write_json(root / "dataset_description.json", {"Name": "Simulated", "BIDSVersion": "1.10.0"})
