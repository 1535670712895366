"""Meshes, voxel grids and rigid motions. Nothing here knows anatomy."""
