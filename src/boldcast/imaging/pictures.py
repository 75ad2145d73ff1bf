"""Quality pictures for one scan. Drawn with Pillow, which starts far sooner than matplotlib."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from boldcast.study.files import atomic

Field = Callable[[np.ndarray], np.ndarray]
_CUTS = ((0, -28), (0, -6), (1, -10), (1, 25), (2, 0), (2, 22))
_SIDE, _PIXEL_MM = 160, 1.2
_WIDTH = _SIDE * len(_CUTS)
_OUTLINE = (255, 80, 40)


def save_overlay(image: Field, region: Field, centre: np.ndarray, path: Path) -> None:
    """Six cuts through `image`, left on the left, with the outline of `region` on top."""
    across, up = np.meshgrid(*[(np.arange(_SIDE) - _SIDE / 2) * _PIXEL_MM] * 2)
    plane = np.column_stack([across.ravel(), -up.ravel()])
    cuts = [centre + np.insert(plane, axis, offset, axis=1) for axis, offset in _CUTS]
    grey, inside = (
        np.hstack([field(cut).reshape(_SIDE, _SIDE) for cut in cuts]) for field in (image, region)
    )
    pixels = _greys(grey / max(np.percentile(grey, 99), 1e-9))
    pixels[inside & ~ndimage.binary_erosion(inside)] = _OUTLINE
    _save(Image.fromarray(pixels), path)


def save_carpet(signals: np.ndarray, displacement_mm: np.ndarray, path: Path) -> None:
    """Framewise displacement above each ROI's standardised signal, before denoising."""
    trace, carpet = 70, 150
    scores = np.nan_to_num((signals - signals.mean(axis=0)) / (signals.std(axis=0) + 1e-9))
    picture = Image.new("RGB", (_WIDTH, trace + carpet), "white")
    rows = Image.fromarray(_greys(scores.T / 5 + 0.5))
    picture.paste(rows.resize((_WIDTH, carpet), Image.Resampling.BOX), (0, trace))
    top_mm = max(float(np.ceil(displacement_mm.max())), 1.0)
    across = (np.arange(len(displacement_mm)) + 0.5) * _WIDTH / len(displacement_mm)
    down = (trace - 2) * (1 - displacement_mm / top_mm)
    pen = ImageDraw.Draw(picture)
    pen.line(list(zip(across, down, strict=True)), fill=_OUTLINE, width=2)
    pen.text((4, 2), f"Framewise displacement, 0 to {top_mm:g} mm", fill="black", font_size=12)
    _save(picture, path)


def _greys(values: np.ndarray) -> np.ndarray:
    return np.repeat((values.clip(0, 1) * 255).astype(np.uint8)[..., None], 3, axis=2)


def _save(picture: Image.Image, path: Path) -> None:
    with atomic(path) as partial:
        picture.save(partial, quality=80, subsampling=0)
