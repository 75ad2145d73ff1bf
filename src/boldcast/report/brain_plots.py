"""Values of ROIs on the brain, and values of pairs as chords."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch
from nilearn import datasets
from scipy.spatial import KDTree

from boldcast.report.figures import BLUE, GREY, ORANGE, new_figure

_COLOURS = colormaps["RdBu_r"]
_SUBCORTEX = {"HIP", "THA", "PUT", "CAU", "AMY", "NAc", "GP"}
_CORTEX_REACH_MM, _SUBCORTEX_REACH_MM = 20, 6


def has_centres(rois: pd.DataFrame) -> bool:
    return bool(rois[["x", "y", "z"]].notna().all(axis=None))


def brain_map(rois: pd.DataFrame, values: np.ndarray, label: str) -> Figure:
    """Each place takes the value of the nearest ROI centre, so the borders are approximate."""
    centres = rois[["x", "y", "z"]].to_numpy(float)
    deep = rois["network"].isin(_SUBCORTEX).to_numpy()
    limit = np.nan_to_num(abs(values)).max() or 1.0
    scale = Normalize(-limit, limit)
    figure = new_figure(10, 3.9 if deep.any() else 2)
    panels = figure.subplots(1 + deep.any(), 4, squeeze=False)
    surfaces = datasets.load_fsaverage("fsaverage5")
    depths = datasets.load_fsaverage_data("fsaverage5")
    views = [("left", "lateral"), ("left", "medial"), ("right", "medial"), ("right", "lateral")]
    for axes, (side, view) in zip(panels[0], views, strict=True):
        places = surfaces["pial"].parts[side].coordinates
        own = (centres[:, 0] < 0) == (side == "left")
        nearest = _nearest(
            centres[own], np.where(deep, np.nan, values)[own], places, _CORTEX_REACH_MM
        )
        mesh, from_left = surfaces["inflated"].parts[side], (side == "left") == (view == "lateral")
        colours = np.where(np.isnan(nearest)[:, None], 0.75, _COLOURS(scale(nearest))[:, :3])
        _draw_surface(
            axes, mesh.coordinates, mesh.faces, colours, depths.data.parts[side], from_left
        )
        axes.set_title(f"{side.capitalize()}, {view}")
    if deep.any():
        template = datasets.load_mni152_template(resolution=1)
        for axes, height in zip(panels[1], (-18, -8, 2, 12), strict=True):
            origin = template.affine[:3, 3]
            cut = template.get_fdata()[48:149, 84:165, int(height - origin[2])]
            places = np.insert(
                np.argwhere(np.ones_like(cut)) + origin[:2] + [48, 84], 2, height, axis=1
            )
            nearest = _nearest(centres[deep], values[deep], places, _SUBCORTEX_REACH_MM)
            axes.imshow(cut.T, "gray", origin="lower")
            axes.imshow(nearest.reshape(cut.shape).T, _COLOURS, scale, origin="lower")
            axes.set_title(f"z = {height} mm")
    for axes in panels.flat:
        axes.set_axis_off()
    figure.colorbar(ScalarMappable(scale, _COLOURS), ax=panels, shrink=0.7, label=label)
    return figure


def draw_chords(
    axes: Axes, names: list[str], chords: list[tuple[int, int, float]], arrows: bool
) -> None:
    """A chord's width is its value's size. Orange is above zero, and blue below."""
    angles = np.pi / 2 - 2 * np.pi * np.arange(len(names)) / len(names)
    places = np.column_stack([np.cos(angles), np.sin(angles)])
    largest = max((abs(value) for *_, value in chords), default=0) or 1
    for start, end, value in sorted(chords, key=lambda chord: abs(chord[2])):
        (x, y), (dx, dy), size = places[start], places[end] - places[start], abs(value) / largest
        bend = 0.8 * (x * dy - y * dx) / max(dx**2 + dy**2, 1e-9) * min(np.hypot(dx, dy), 1)
        axes.add_patch(
            FancyArrowPatch(
                (x, y),
                (x + dx, y + dy),
                connectionstyle=f"arc3,rad={-bend}",
                arrowstyle="-|>" if arrows else "-",
                mutation_scale=7,
                linewidth=0.3 + 2.5 * size,
                alpha=0.25 + 0.7 * size,
                color=ORANGE if value > 0 else BLUE,
            )
        )
    axes.plot(*places.T, ".", color=GREY)
    for name, place, angle in zip(names, places, np.degrees(angles), strict=True):
        right = place[0] >= -1e-9
        turn, side = (angle, "left") if right else (angle + 180, "right")
        axes.text(
            1.06 * place[0],
            1.06 * place[1],
            name,
            rotation=turn,
            ha=side,
            va="center",
            rotation_mode="anchor",
            size=7,
        )
    reach = 1.15 + 0.055 * min(max(map(len, names)), 20)
    axes.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")
    axes.set_axis_off()


def _nearest(
    centres: np.ndarray, values: np.ndarray, places: np.ndarray, reach: float
) -> np.ndarray:
    return np.append(values, np.nan)[KDTree(centres).query(places, distance_upper_bound=reach)[1]]


def _draw_surface(
    axes: Axes,
    points: np.ndarray,
    faces: np.ndarray,
    colours: np.ndarray,
    depth: np.ndarray,
    from_left: bool,
) -> None:
    """A flat projection from the side: some twenty times quicker than a 3D axis."""
    towards = -1 if from_left else 1
    corners = points[faces]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    facing = towards * normals[:, 0] / np.linalg.norm(normals, axis=1)
    order = np.argsort(towards * corners[:, :, 0].mean(axis=1))
    order = order[facing[order] > 0]
    light = (0.6 + 0.4 * facing) * (1 - 0.12 * (depth[faces].mean(axis=1) > 0))
    shaded = colours[faces[order, 0]] * light[order, None]
    flat = corners[order][:, :, 1:] * [towards, 1]
    axes.add_collection(
        PolyCollection(
            list(flat), facecolors=shaded, antialiased=False, linewidths=0, rasterized=True
        )
    )
    axes.autoscale()
    axes.set_aspect("equal")
