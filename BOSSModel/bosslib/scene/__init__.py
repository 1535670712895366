"""Between Slicer's MRML scene and the workflows. Nothing here needs Qt or a window.

Inputs are read in world coordinates, with their parent transforms applied, and outputs are made there.
`snapshots` and `tasks` run in the worker process, and do not import `slicer`.
"""
