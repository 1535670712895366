"""Bodies as voxels."""
