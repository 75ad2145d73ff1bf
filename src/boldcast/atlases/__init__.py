"""Templates and atlases: the catalogue, the cache, and ROIs as weights over template voxels."""
