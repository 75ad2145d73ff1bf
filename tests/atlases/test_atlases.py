from collections import Counter

import numpy as np
import pytest
from nilearn.maskers import NiftiSpheresMasker
from scipy import sparse

from boldcast.atlases import cache, drawing
from boldcast.atlases.catalogue import BUILT_IN, MNI_6, MNI_2009A, MNI_2009C, resolve
from boldcast.atlases.template import Template
from boldcast.atlases.volume import Volume
from boldcast.imaging import transforms
from boldcast.stages.fetch import fill
from boldcast.study.errors import StudyError
from boldcast.study.schema import AtlasChoice


def built_in(name, space=MNI_2009A):
    return resolve(AtlasChoice(name=name), space)


def centres(atlas):
    return np.array([[roi[axis] for axis in "xyz"] for roi in atlas.rois])


def test_networks_have_their_published_sizes():
    rois = built_in("schaefer400-tian3").rois
    sizes = Counter(roi["network"] for roi in rois)
    assert (len(sizes), sum(size**2 for size in sizes.values())) == (24, 11_062)
    assert (sizes["THA"], sizes["LimbicA"], sizes["LimbicB"]) == (14, 13, 11)
    seven = Counter(roi["network"] for roi in built_in("schaefer400-tian3-7networks").rois)
    assert seven == Counter(roi["coarse_network"] for roi in rois)
    assert (seven["Vis"], seven["Default"]) == (61, 91)


@pytest.mark.parametrize("space", [MNI_2009A, MNI_2009C])
@pytest.mark.parametrize("name", BUILT_IN)
def test_names_and_centres_agree_on_the_hemisphere(name, space):
    rois = built_in(name, space).rois
    left = ["_LH_" in roi["name"] or roi["name"].endswith(("-lh", "_L")) for roi in rois]
    assert left == [roi["x"] < 0 for roi in rois]


def test_overlapping_spheres_match_nilearn(template, random):
    atlas = built_in("reward70")
    weights = drawing.draw(atlas, template, template.head.points())
    image = template.head.with_data(random.normal(size=(*template.head.shape, 2)))
    masker = NiftiSpheresMasker(centres(atlas), radius=5, allow_overlap=True, standardize=None)
    ours = weights @ image.data.reshape(-1, 2) / weights.sum(axis=1)[:, None]
    assert weights.sum(axis=0).max() > 1
    # nilearn may add the one voxel that a truncated centre falls in.
    np.testing.assert_allclose(ours.T, masker.fit_transform(image.image()), atol=0.05)


def own_atlas(folder, labels, table, template):
    template.head.with_data(labels).save(folder / "atlas.nii.gz")
    (folder / "rois.tsv").write_text(table)
    choice = AtlasChoice(
        name="own", rois=folder / "rois.tsv", image=folder / "atlas.nii.gz", space=MNI_2009A
    )
    return drawing.draw(resolve(choice, MNI_2009A), template, template.head.points())


def test_an_own_atlas_keeps_its_tables_order_and_its_absent_labels(tmp_path, template):
    labels = np.zeros(template.head.shape, np.int16)
    labels[40, 40, 40:43], labels[50, 50, 40:45] = 2001, 7
    weights = own_atlas(tmp_path, labels, "index\n2001\n5\n7\n", template)
    assert weights.sum(axis=1).tolist() == [3, 0, 5]
    with pytest.raises(StudyError, match="labels that its rois table lacks: 2001"):
        own_atlas(tmp_path, labels, "index\n5\n7\n", template)


def test_an_unknown_atlas_gets_a_suggestion():
    with pytest.raises(StudyError, match="Did you mean brainnetome246"):
        built_in("brainetome246")


@pytest.mark.real_data
def test_the_real_atlases_are_drawn_where_their_tables_say(real_data):
    atlases = [built_in(name, MNI_2009C) for name in ("schaefer400-tian3", "brainnetome246")]
    fill(MNI_2009C, atlases, [MNI_6], real_data / "atlases")
    points = Template.load(MNI_2009C).head.points()
    for atlas, tolerance_mm in zip(atlases, (0.1, 1.5), strict=True):
        weights = sparse.load_npz(cache.weights(atlas, MNI_2009C))
        found = weights @ points / weights.sum(axis=1)[:, None]
        assert np.median(np.linalg.norm(found - centres(atlas), axis=1)) < tolerance_mm

    # Schaefer is published in both spaces, which checks the transform between them.
    theirs = Volume.load(cache.download("schaefer-17")).data.ravel()
    other = Volume.load(next(real_data.glob("atlases/schaefer/*17Networks*FSLMNI152_2mm.nii.gz")))
    carried = transforms.destinations(transforms.read_field(cache.transform(MNI_2009C, MNI_6)))
    plain, moved = ((other.sample(at, 0) == theirs)[theirs > 0].mean() for at in (points, carried))
    assert moved > plain + 0.03
