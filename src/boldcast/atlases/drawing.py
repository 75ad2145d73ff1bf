"""Drawing an atlas as a sparse matrix, ROIs by template voxels, so that ROIs may overlap."""

import nibabel as nb
import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from boldcast.atlases import cache
from boldcast.atlases.catalogue import Atlas
from boldcast.atlases.template import GREY, Template
from boldcast.atlases.volume import UNREADABLE, Volume
from boldcast.study.errors import StudyError, listed

_CORTEX_REACH_MM, _SUBCORTEX_REACH_MM = 16, 6


def draw(atlas: Atlas, template: Template, points: np.ndarray) -> sparse.csr_array:
    """`points` are the template's voxel centres, carried into the atlas's space."""
    centres = np.array([[roi[axis] for axis in "xyz"] for roi in atlas.rois], dtype=float)
    if atlas.radius_mm:
        members = KDTree(points).query_ball_point(centres, atlas.radius_mm)
        rois = np.repeat(np.arange(len(centres)), [len(voxels) for voxels in members])
        voxels = np.concatenate(members).astype(int)
    else:
        rows = _nearest(centres, template, points) if atlas.nearest else _labelled(atlas, points)
        voxels = np.flatnonzero(rows >= 0)
        rois = rows[voxels]
    shape = (len(atlas.rois), len(points))
    return sparse.csr_array((np.ones(len(voxels), np.float32), (rois, voxels)), shape=shape)


def _labelled(atlas: Atlas, points: np.ndarray) -> np.ndarray:
    labels = np.zeros(len(points))
    layers = [(Volume.load(cache.download(name)), offset) for name, offset in atlas.layers]
    for image, offset in layers or [(_own_image(atlas), 0)]:
        values = np.round(image.sample(points, order=0))
        labels = np.where(values > 0, values + offset, labels)
    row_of = {roi["index"]: row for row, roi in enumerate(atlas.rois)}
    present, positions = np.unique(labels, return_inverse=True)
    return np.array([row_of.get(label, -1) if label else -1 for label in present])[positions]


def _own_image(atlas: Atlas) -> Volume:
    try:
        header = nb.load(atlas.image).header
        image = Volume.load(str(atlas.image))
    except UNREADABLE as error:
        raise StudyError(f"{atlas.image} is not a readable NIfTI image: {error}") from None
    if not (header.get("sform_code") or header.get("qform_code")):
        raise StudyError(f"{atlas.image} has no orientation: its qform and sform codes are 0.")
    labels = np.unique(np.nan_to_num(image.data))
    if image.data.ndim != 3 or not np.allclose(labels, np.round(labels), atol=0.01):
        raise StudyError(f"{atlas.image} must be one 3D image of whole-number labels.")
    indices = {roi["index"] for roi in atlas.rois}
    if unlisted := sorted({round(label) for label in labels} - indices - {0}):
        raise StudyError(
            f"{atlas.image} has labels that its rois table lacks: {listed(unlisted)}. "
            "List every label in the table's index column."
        )
    if 0 in indices:
        raise StudyError(f"Label 0 of {atlas.image} is background. Remove it from the rois table.")
    return image


def _nearest(centres: np.ndarray, template: Template, points: np.ndarray) -> np.ndarray:
    """Schaefer's 400 centres share the grey matter; Tian's take what is close to them."""
    rows, brain = np.full(len(points), -1), np.flatnonzero(template.tissue.ravel() >= GREY)
    distance, nearest = KDTree(centres).query(points[brain])
    grey = template.tissue.ravel()[brain] == GREY
    cortical = grey & (distance < _CORTEX_REACH_MM)
    taken = np.where(nearest < 400, cortical, distance < _SUBCORTEX_REACH_MM)
    rows[brain[taken]] = nearest[taken]
    return rows
