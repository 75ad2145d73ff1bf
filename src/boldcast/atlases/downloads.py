"""Getting published images into the cache. This is Boldcast's only use of the network."""

import functools
import os
import shutil
import tempfile
import tomllib
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from typing import Any
from unittest.mock import patch
from warnings import catch_warnings

import nibabel as nb
import numpy as np
from platformdirs import user_cache_dir

from boldcast.atlases import cache
from boldcast.atlases.volume import UNREADABLE, Volume
from boldcast.study import paths
from boldcast.study.errors import StudyError
from boldcast.study.files import atomic, checksum

Source = dict[str, Any]
DOWNLOAD_ATTEMPTS = 4
RETRY_DELAY_SECONDS = 1.0
_TIMEOUT_SECONDS = 30
_LARGEST_BYTES = 40_000_000


def sources() -> dict[str, Source]:
    return tomllib.loads((paths.RESOURCES / "downloads.toml").read_text(encoding="utf-8"))


def obtain(name: str, folder: Path | None = None) -> Path:
    """The cached image. If the cache lacks it, take it from the user's TemplateFlow cache, or
    from under `folder`, or else download it."""
    target, source = cache.download(name), sources()[name]
    if cache.is_whole(target):
        return target
    if "nilearn" in source:
        _bundled(source["nilearn"]).save(target)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            found = _find_in_templateflow_home(source) or (
                _find(source, folder) if folder else _download(source, Path(scratch))
            )
            if found.suffix == ".gz":
                with atomic(target) as partial:
                    shutil.copyfile(found, partial)
            else:
                Volume.load(found).save(target)
    cache.seal(target)
    return target


def voxel_digest(volume: Volume) -> str:
    """The same for every copy of a label image, whatever its data type and axis order."""
    place = np.round(volume.affine * 100).astype("<i4")
    return sha256(place.tobytes() + np.round(volume.data).astype("<i2").tobytes()).hexdigest()


def profile(volume: Volume) -> np.ndarray:
    """Mean intensities of 3 x 3 x 3 blocks, over their mean: equal for rescaled copies."""
    slabs = np.array_split(volume.data, 3, axis=0)
    rods = [rod for slab in slabs for rod in np.array_split(slab, 3, axis=1)]
    means = np.array([block.mean() for rod in rods for block in np.array_split(rod, 3, axis=2)])
    return means / max(means.mean(), 1e-12)


def _is(source: Source, path: Path) -> bool:
    if "sha256" in source:
        return path.stat().st_size == source["bytes"] and checksum(path) == source["sha256"]
    try:
        if sorted(nb.load(path).shape) not in map(sorted, source["shapes"]):
            return False
        volume = Volume.load(path)
    except UNREADABLE:
        return False
    if "voxels" in source:
        return voxel_digest(volume) in source["voxels"]
    return np.allclose(profile(volume), source["profile"], atol=0.02)


def _images_under(folder: Path) -> Iterator[Path]:
    for parent, _, names in os.walk(folder):
        for path in (Path(parent, name) for name in names if name.endswith((".nii", ".nii.gz"))):
            if path.is_file() and path.stat().st_size <= _LARGEST_BYTES:
                yield path


def _find(source: Source, folder: Path) -> Path:
    if not folder.is_dir():
        raise StudyError(f"{folder} is not a folder. Check --from.")
    found = [path for path in sorted(_images_under(folder)) if _is(source, path)]
    if not found:
        raise StudyError(
            f"No file under {folder} has the contents of {source['file']}. {_by_hand(source)}"
        )
    return max(found, key=lambda path: path.stat().st_size)  # The finest copy.


def _find_in_templateflow_home(source: Source) -> Path | None:
    """Return the verified copy in the user's TemplateFlow cache, which is only ever read."""
    if "templateflow" not in source:
        return None
    # The client's own rule for this directory. Importing the client would write into it.
    home = os.environ.get("TEMPLATEFLOW_HOME") or user_cache_dir("templateflow")
    path = _get_templateflow_path(Path(home), source)
    return path if os.access(path, os.R_OK) and _is(source, path) else None


def _get_templateflow_path(home: Path, source: Source) -> Path:
    return home / f"tpl-{source['templateflow']}" / source["file"]


def _download(source: Source, scratch: Path) -> Path:
    import requests
    from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential

    if "page" in source:
        raise StudyError(f"{source['file']} is not in the cache. {_by_hand(source)}")
    network_errors = (requests.RequestException, RuntimeError)
    retry = Retrying(
        retry=retry_if_exception_type((*network_errors, StudyError)),
        stop=stop_after_attempt(DOWNLOAD_ATTEMPTS),
        wait=wait_exponential(RETRY_DELAY_SECONDS),
        reraise=True,
    )
    try:
        return retry(_download_once, source, scratch)
    except network_errors as error:
        raise StudyError(
            f"{source['file']} is not in the cache and could not be downloaded in "
            f"{DOWNLOAD_ATTEMPTS} attempts ({type(error).__name__}). Run `boldcast fetch STUDY` "
            f"where there is a network. {_by_hand(source)} `template: bundled` with "
            "`schaefer400-tian3-nearest` or a sphere atlas needs no download."
        ) from None


def _download_once(source: Source, scratch: Path) -> Path:
    import requests

    if "templateflow" in source:
        path = _download_from_templateflow(source)
    else:
        response = requests.get(source["url"], timeout=_TIMEOUT_SECONDS)
        response.raise_for_status()
        path = scratch / source["file"]
        path.write_bytes(response.content)
    if not _is(source, path):
        raise StudyError(f"The download of {source['file']} fails its check. {_by_hand(source)}")
    return path


@functools.cache  # A client indexes its whole directory on first use, which takes seconds.
def _create_templateflow_client(home: Path) -> Any:
    # The import fills TEMPLATEFLOW_HOME with 2,540 placeholders if it is empty, and warns.
    with patch.dict(os.environ, TEMPLATEFLOW_HOME=str(home)), catch_warnings(action="ignore"):
        from templateflow.client import TemplateFlowClient

    client = TemplateFlowClient(home, use_datalad=False, autoupdate=False, timeout=_TIMEOUT_SECONDS)
    client.cache.ensure()
    return client


def _download_from_templateflow(source: Source) -> Path:
    """Download into Boldcast's own TemplateFlow directory: the user's may be read-only."""
    home = paths.cache() / "templateflow"
    client = _create_templateflow_client(home)
    # The client downloads only a file that is empty, and would keep an interrupted download.
    _get_templateflow_path(home, source).write_bytes(b"")
    *pairs, ending = source["file"].split("_")
    entities = dict(pair.split("-") for pair in pairs)
    return client.get(
        source["templateflow"],
        resolution=int(entities["res"]),
        atlas=entities.get("atlas"),
        desc=entities.get("desc"),
        suffix=ending.split(".")[0],
        extension=".nii.gz",
    )


def _by_hand(source: Source) -> str:
    place = source.get("page") or source.get("url") or "https://www.templateflow.org/browse/"
    return f"You can save it from {place} into a folder and run `boldcast fetch STUDY --from DIR`."


def _bundled(part: str) -> Volume:
    from nilearn.datasets import load_mni152_template

    image = load_mni152_template(resolution=1)
    brain = Volume(image.get_fdata(dtype=np.float32)[:196, :232, :188], image.affine)
    if part == "head":
        return brain.coarsened(2)
    inside = brain.with_data(brain.data > 0.1 * brain.data.max()).coarsened(2)
    return inside.with_data(inside.data > 0.5)
