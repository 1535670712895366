"""Reading a case: a label map, a folder of masks or of meshes, or a case folder that holds one of those."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from bosslib.anatomy.patient import Statements
from bosslib.errors import InputError
from bosslib.files.images import is_image, read_volume
from bosslib.files.label_tables import label_names
from bosslib.files.markups import read_landmarks
from bosslib.files.meshes import READERS, read_mesh
from bosslib.files.patients import stated_in_dicom, stated_in_json
from bosslib.geometry.volume import Grid, Volume
from bosslib.parallel import thread_map
from bosslib.surfaces.corrections import Corrections
from bosslib.surfaces.segmentation import Case, Segmentation

LARGEST_LABEL = 65535
CT_NAMES = ("ct.nii.gz", "ct.nii", "ct.nrrd", "dicom")


@dataclass(frozen=True)
class CaseFiles:
    segmentation: Path
    ct: Path | None = None  # in place of a case folder's own
    labels: str | None = None  # a built-in label table's name, or a file
    landmarks: Path | None = None
    corrections: Corrections = field(default_factory=Corrections)


def read_case(files: CaseFiles) -> Case:
    path = files.segmentation
    if not path.exists():
        raise InputError(f"{path} does not exist. Give a label map, a folder of masks or meshes, or a case folder.")
    source = _first_in(path, "segmentations", "labels.nii.gz", "labels.nii", "labels.nrrd", "meshes") or path
    ct_path = files.ct or _first_in(path, *CT_NAMES)
    segmentation = _read_folder(source, ct_path) if source.is_dir() else _read_label_map(source, files.labels)
    return Case(
        name=str(path),
        segmentation=segmentation,
        ct=read_volume(ct_path) if ct_path else None,
        stated=_stated(path, ct_path),
        landmarks=read_landmarks(files.landmarks) if files.landmarks else {},
        corrections=files.corrections,
    )


def read_bare_ct(path: Path) -> Case:
    """A case without a segmentation, from an image file, a DICOM folder or a case folder's CT."""
    ct_path = _first_in(path, *CT_NAMES) or path
    return Case(str(path), Segmentation(), read_volume(ct_path), _stated(path, ct_path))


def _stated(folder: Path, ct_path: Path | None) -> Statements:
    in_dicom = stated_in_dicom(max(ct_path.iterdir())) if ct_path and ct_path.is_dir() else {}
    return in_dicom | (stated_in_json(record) if (record := _first_in(folder, "patient.json")) else {})


def _first_in(folder: Path, *names: str) -> Path | None:
    return next((folder / name for name in names if (folder / name).exists()), None)


def _read_label_map(path: Path, table: str | None) -> Segmentation:
    volume = read_volume(path)
    lowest, highest = volume.voxels.min(), volume.voxels.max()
    if not (lowest > -0.5 and highest <= LARGEST_LABEL):
        raise InputError(
            f"{path} is no label map: its values run from {lowest:g} to {highest:g}. "
            "If it is the CT, give it with --ct, and give its segmentation first."
        )
    if volume.voxels.dtype.kind == "f":
        volume = Volume(np.rint(volume.voxels).astype(np.uint16), volume.grid)
    return Segmentation.from_label_map(volume, label_names(path, table))


def _read_folder(folder: Path, ct_path: Path | None) -> Segmentation:
    files = [file for file in sorted(folder.iterdir()) if not file.name.startswith(".") and file != ct_path]
    if images := [file for file in files if is_image(file)]:
        return _read_masks(images)
    if meshes := [file for file in files if file.suffix.lower() in READERS]:
        return Segmentation(meshes={file.stem: read_mesh(file) for file in meshes})
    raise InputError(f"{folder} holds no label map, masks or meshes. Give the folder that has them.")


def _read_masks(files: list[Path]) -> Segmentation:
    def read(file: Path) -> tuple[Grid, Volume | None]:
        volume = read_volume(file)
        return volume.grid, (
            Volume(volume.voxels > 0.5, volume.grid) if volume.voxels.dtype.kind == "f" else volume
        ).cropped()

    grids, masks = zip(*thread_map(read, files), strict=True)
    for file, grid in zip(files, grids, strict=True):
        if not grid.same_as(grids[0]):
            raise InputError(f"{file} is on another grid than {files[0].name}. Keep one scan's masks in a folder.")
    named = {file.name.split(".")[0]: mask for file, mask in zip(files, masks, strict=True)}
    found = {name: mask for name, mask in named.items() if mask}
    return Segmentation(found, grids[0], empty=tuple(name for name in named if name not in found))
