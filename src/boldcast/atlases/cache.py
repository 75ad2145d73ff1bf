"""Where things are in the cache. Each file has its checksum beside it."""

from pathlib import Path

from boldcast.atlases.catalogue import Atlas
from boldcast.study import fingerprints, paths
from boldcast.study.files import checksum, digest, write_text


def download(name: str) -> Path:
    return paths.cache() / "downloads" / f"{name}.nii.gz"


def head(space: str) -> Path:
    return download(f"{space}-head")


def brain_mask(space: str) -> Path:
    return download(f"{space}-mask")


def transform(template_space: str, other_space: str) -> Path:
    code = fingerprints.code(("imaging.normalization", "imaging.engines.niimath_greedy"))
    return paths.cache() / "transforms" / f"{other_space}-to-{template_space}.{code}.nii.gz"


def weights(atlas: Atlas, template_space: str) -> Path:
    carried = atlas.space != template_space and transform(template_space, str(atlas.space)).name
    recipe = digest(
        atlas.shape_digest(), template_space, carried, fingerprints.code(("atlases.drawing",))
    )
    return paths.cache() / "atlases" / f"{atlas.name}.{recipe}.npz"


def seal(path: Path) -> None:
    write_text(_seal_of(path), checksum(path))


def is_whole(path: Path) -> bool:
    seal = _seal_of(path)
    return path.is_file() and seal.is_file() and seal.read_text() == checksum(path)


def _seal_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.sha256")
