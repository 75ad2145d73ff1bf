"""Fills the cache before any job, where there is a network: templates, transforms and atlases."""

from collections.abc import Iterable
from pathlib import Path

from scipy import sparse

from boldcast.atlases import cache, downloads, drawing
from boldcast.atlases.catalogue import Atlas
from boldcast.atlases.template import Template
from boldcast.atlases.volume import Volume
from boldcast.imaging import normalization, transforms
from boldcast.imaging.engines import load_engine
from boldcast.study.files import atomic


def fill(space: str, atlases: list[Atlas], others: Iterable[str], folder: Path | None) -> None:
    """`others` are the spaces, beside the template's, that atlases or scans are in."""
    layers = [name for atlas in atlases for name, _ in atlas.layers]
    for name in [f"{space}-head", f"{space}-mask", *layers, *(f"{o}-head" for o in others)]:
        downloads.obtain(name, folder)
    template = Template.load(space)
    for other in others:
        if not cache.is_whole(path := cache.transform(space, other)):
            head, engine = Volume.load(cache.head(other)), load_engine("niimath-greedy")
            transforms.save_field(normalization.between_templates(head, template, engine), path)
            cache.seal(path)
    for atlas in atlases:
        if not cache.is_whole(path := cache.weights(atlas, space)):
            points = template.head.points()
            if atlas.space != space:
                carry = transforms.read_field(cache.transform(space, str(atlas.space)))
                points = transforms.destinations(carry)
            with atomic(path) as partial:
                sparse.save_npz(partial, drawing.draw(atlas, template, points))
            cache.seal(path)
