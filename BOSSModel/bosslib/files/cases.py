"""Reading a case: a segmentation in any form, with its CT and what its files state of the patient."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from bosslib.anatomy.labels import meaning_of
from bosslib.anatomy.patient import Statements
from bosslib.anatomy.units import UNKNOWN
from bosslib.errors import InputError
from bosslib.files.cohort_table import stated_in_json
from bosslib.files.folders import labels_of, merged, read_images, refuse_repeats
from bosslib.files.images import IMAGE_SUFFIXES, is_image, read_volume
from bosslib.files.label_maps import read_label_map
from bosslib.files.markups import read_landmarks
from bosslib.files.mesh_frames import placed_meshes
from bosslib.files.meshes import is_mesh, read_stored_mesh
from bosslib.files.patients import stated_in_dicom
from bosslib.geometry.volume import Grid, Volume
from bosslib.parallel import thread_map
from bosslib.surfaces.corrections import Corrections
from bosslib.surfaces.segmentation import Case, Segmentation

LABEL_MAP_NAMES = tuple(f"labels{suffix}" for suffix in IMAGE_SUFFIXES)
CT_NAMES = (*(f"ct{suffix}" for suffix in IMAGE_SUFFIXES), "dicom", "ct")
AIR_HU = -1024


@dataclass(frozen=True)
class CaseFiles:
    segmentation: Path
    ct: Path | None = None  # in place of a case folder's own
    labels: str | None = None  # a built-in label table's name, or a file
    landmarks: Path | None = None
    corrections: Corrections = field(default_factory=Corrections)
    stated: Statements = field(default_factory=dict)  # by a cohort's table, which overrules the case's own files


@dataclass(frozen=True)
class _Contents:
    segmentation: Segmentation
    ct: Volume | None
    dicom_files: tuple[Path, ...] = ()  # one of each series that was read, the most trusted last


def read_case(files: CaseFiles) -> Case:
    path = files.segmentation
    if not path.exists():
        raise InputError(f"{path} does not exist. Give a label map, a folder of masks or meshes, or a case folder.")
    landmarks = read_landmarks(files.landmarks) if files.landmarks else {}
    source = first_in(path, "segmentations", *LABEL_MAP_NAMES, "meshes") or path
    read = _read(source, files.ct or first_in(path, *CT_NAMES), files)
    stated = _stated(path, read.dicom_files, files.stated)
    return Case(str(path), read.segmentation, read.ct, stated, landmarks, files.corrections)


def read_bare_ct(path: Path) -> Case:
    """A case without a segmentation, from an image file, a DICOM folder or a case folder's CT."""
    ct, dicom_files = _read_ct(first_in(path, *CT_NAMES) or path)
    return Case(str(path), Segmentation(), ct, _stated(path, dicom_files, {}))


def first_in(folder: Path, *names: str) -> Path | None:
    """In upper or lower case."""
    found = {path.name.lower(): path for path in sorted(folder.iterdir())} if folder.is_dir() else {}
    return next((found[name] for name in names if name in found), None)


def _read(source: Path, ct_path: Path | None, files: CaseFiles) -> _Contents:
    inside = [source] if source.is_file() else [file for file in sorted(source.iterdir()) if file.name[0] != "."]
    cts = [path.resolve() for path in (ct_path, first_in(source, *CT_NAMES)) if path and source.is_dir()]
    images = [file for file in inside if is_image(file) and file.resolve() not in cts]
    meshes = labels_of([file for file in inside if is_mesh(file)])
    if images and (any(map(meaning_of, labels_of(images).values())) or not any(map(meaning_of, meshes.values()))):
        segmentation = read_images(images, files.labels) if source.is_dir() else read_label_map(source, files.labels)
        return _Contents(segmentation, *_read_ct(ct_path, segmentation.grid))
    if meshes:
        stored = dict(zip(meshes, thread_map(read_stored_mesh, meshes), strict=True))
        refuse_repeats({file: Segmentation(meshes={meshes[file]: stored[file].mesh}) for file in meshes})
        ct, dicom_files = _read_ct(ct_path)
        by_label = {meshes[file]: mesh for file, mesh in stored.items()}
        return _Contents(placed_meshes(source, by_label, files.corrections.mesh_frame, ct), ct, dicom_files)
    return _read_dicom(source, ct_path)


def _read_dicom(source: Path, ct_path: Path | None) -> _Contents:
    """SEG and RTSTRUCT files. A folder of them may hold their CT as well."""
    from bosslib.files.dicom.headers import SEGMENTATIONS, read_headers  # pydicom is slow to import
    from bosslib.files.dicom.segments import DicomSegments
    from bosslib.files.dicom.series import ct_series, find_ct

    headers = read_headers(source)
    found = [DicomSegments(file) for file, header in headers.items() if header.get("Modality") in SEGMENTATIONS]
    if headers and not found:
        raise InputError(
            f"{source} is DICOM, but no SEG or RTSTRUCT. If it is the CT, give it with --ct, after its labels."
        )
    if not found:
        raise InputError(
            f"{source} holds no label map, masks or meshes. Give NIfTI, NRRD, MetaImage, DICOM SEG or RTSTRUCT, "
            "or a folder of those or of STL, PLY, OBJ, VTK or VTP files."
        )
    for other in found[1:]:
        if other.uids != found[0].uids:
            raise InputError(f"{found[0].path} and {other.path} are of different scans. Give the one that you mean.")
    uids, series = found[0].uids, None
    if ct_path and ct_path.exists() and not is_image(ct_path):
        series = find_ct(ct_path, uids)
    elif not ct_path and ct_series(headers):
        series = find_ct(source, uids, headers=headers)
    parts = {segments.path: segments.read(series.stack if series else None) for segments in found}
    refuse_repeats(parts)
    ct, ct_files = (in_hu(series.file.parent, series.read()), (series.file,)) if series else _read_ct(ct_path)
    return _Contents(merged(parts), ct, (found[0].path, *ct_files))


def _read_ct(path: Path | None, labels: Grid | None = None) -> tuple[Volume | None, tuple[Path, ...]]:
    """With one of its files, if it is DICOM."""
    if path is None:
        return None, ()
    if is_image(path) or not path.exists():
        return in_hu(path, read_volume(path)), ()
    from bosslib.files.dicom.series import find_ct  # pydicom is slow to import

    series = find_ct(path, grid=labels)
    return in_hu(path, series.read()), (series.file,)


def in_hu(path: Path | str, ct: Volume) -> Volume:
    """The CT, with air in place of NaN. Any other image is refused."""
    if ct.voxels.dtype.kind == "f":
        for section in ct.voxels:
            np.nan_to_num(section, copy=False, nan=AIR_HU)
    sample = ct.voxels[::2, ::2, ::2]
    if sample.min() > -50:  # even a scan that shows no air shows fat
        raise InputError(
            f"{path} is no CT in Hounsfield units: its values run from {sample.min():g} to {sample.max():g}. "
            "Give the CT as the scanner made it, not labels, an MRI or a normalised copy."
        )
    return ct


def _stated(folder: Path, dicom_files: tuple[Path, ...], by_table: Statements) -> Statements:
    """Each source overrules those before it, unless it says that it does not know."""
    in_json = stated_in_json(record) if (record := first_in(folder, "patient.json")) else {}
    stated = {}
    for source in (*map(stated_in_dicom, dicom_files), in_json, by_table):
        for fact, statement in source.items():
            text = statement.text.strip().lower()
            if fact not in stated or not (text in UNKNOWN or re.fullmatch("0[^1-9]*", text)):
                stated[fact] = statement
    return stated
