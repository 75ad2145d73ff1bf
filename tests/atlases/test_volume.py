import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from nibabel.affines import from_matvec

from boldcast.atlases.volume import Volume
from boldcast.imaging import fitting


@given(st.tuples(*[st.floats(0.5, 2.5)] * 3), st.tuples(*[st.floats(-0.7, 0.7)] * 3))
def test_coarsening_keeps_everything_in_its_place(voxel_mm, angles):
    affine = from_matvec(fitting.rotation(np.array(angles)) * voxel_mm, [5, -7, 9])
    grid, slope = Volume(np.zeros((21, 24, 19)), affine), np.array([1, 2, -1])
    coarse = grid.with_data((grid.points() @ slope).reshape(grid.shape)).coarsened(3)
    np.testing.assert_allclose(coarse.data.ravel(), coarse.points() @ slope, atol=0.9)
    np.testing.assert_allclose(coarse.points().mean(axis=0), grid.points().mean(axis=0), atol=1e-6)
