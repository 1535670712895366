"""Choosing a CT series among the DICOM files of a folder, and reading it."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian

from bosslib.errors import InputError
from bosslib.files.dicom.headers import check_codec, frame_value, quietly, read_headers, read_whole, reading
from bosslib.files.dicom.stacks import SAME_SLICE_MM, THICKEST_SLICE_MM, Stack
from bosslib.files.stored_image import BEST_COMPRESSION, check_size, cut_short, utf8_name
from bosslib.geometry.arrays import Ints
from bosslib.geometry.volume import Grid, Volume
from bosslib.parallel import thread_map

HU_RANGE = np.iinfo(np.int16)


@dataclass(frozen=True, eq=False)
class Series:
    headers: Mapping[Path, Any]  # of its files

    @property
    def file(self) -> Path:
        return next(iter(self.headers))

    @property
    def header(self) -> Any:
        return self.headers[self.file]

    @property
    def stack(self) -> Stack:
        return self._placed[0]

    def __str__(self) -> str:
        count = sum(map(_frame_count, self.headers.values()))
        return f"series {self.header.get('SeriesNumber') or 'without a number'} of {count} slices ({self.file})"

    @cached_property
    def _placed(self) -> tuple[Stack, Ints]:
        """With the slice that each frame of each file is."""
        folder, frames, shapes = self.file.parent, [], {}
        with quietly():
            for file, header in self.headers.items():
                with reading(file):
                    shapes[file] = _frame_count(header), int(header.Rows), int(header.Columns)
                    check_size(file, shapes[file])
                    dataset = header if "ImagePositionPatient" in header else read_whole(file, stop_before_pixels=True)
                    frames += [(dataset, frame) for frame in range(_frame_count(header))]
                    if frame_value(dataset, 0, "PlanePositionSequence", "ImagePositionPatient") is None:
                        raise EOFError
            with reading(self.file):
                stack, slices = Stack.of_frames(folder, frames)
        if len(stack.positions) < len(frames):
            raise InputError(f"{folder}: {self} has several slices in one place. Keep one phase of it in the folder.")
        if (gap := np.diff(stack.levels).max(initial=0)) > THICKEST_SLICE_MM:
            raise InputError(
                f"{folder}: {self} has a gap of {gap:.0f} mm. Copy the missing slices, or export it again."
            )
        check_size(folder, (len(frames), *stack.shape))
        for file, shape in shapes.items():
            syntax = self.headers[file].file_meta.get("TransferSyntaxUID", ImplicitVRLittleEndian)
            is_plain = syntax in (ImplicitVRLittleEndian, ExplicitVRLittleEndian)
            if math.prod(shape) > file.stat().st_size * (1 if is_plain else BEST_COMPRESSION):
                raise cut_short(file, "complete DICOM file")
        return replace(stack, is_whole_scan=True), slices

    def read(self) -> Volume:
        """In whole HU. Unevenly spaced slices are interpolated."""
        (stack, slices), grid = self._placed, self.stack.grid
        voxels = np.empty(grid.shape, np.int16)
        even = len(stack.levels) == len(voxels) and np.allclose(stack.levels, stack.grid_levels, 0, SAME_SLICE_MM)
        stored = voxels if even else np.empty((len(stack.levels), *stack.shape), np.int16)
        starts = np.cumsum([0, *map(_frame_count, self.headers.values())])

        def fill(task: tuple[int, Path]) -> None:
            with reading(task[1]):
                for frame, pixels in enumerate(_hounsfield(task[1]), task[0]):
                    stored[slices[frame]] = np.rint(pixels).clip(HU_RANGE.min, HU_RANGE.max)

        with quietly():
            thread_map(fill, zip(starts, self.headers, strict=False))
        if not even:
            for index, place in enumerate(np.interp(stack.grid_levels, stack.levels, np.arange(len(stored)))):
                below = min(int(place), len(stored) - 2)
                voxels[index] = np.rint(stored[below] * (below + 1 - place) + stored[below + 1] * (place - below))
        return Volume(voxels, grid)


def _frame_count(header: Any) -> int:
    return int(header.get("NumberOfFrames") or 1)


def _hounsfield(file: Path) -> Iterator[np.ndarray]:
    dataset = read_whole(file)
    shape = _frame_count(dataset), dataset.Rows, dataset.Columns
    if dataset.file_meta.TransferSyntaxUID.is_compressed and dataset.PixelData and shape[0] == 1:
        import SimpleITK  # it has every codec, as pydicom has not, and rescales

        image = SimpleITK.ReadImage(utf8_name(file), imageIO="GDCMImageIO")
        yield SimpleITK.GetArrayFromImage(image).reshape(shape[1:])
        return
    check_codec(file, dataset)
    for frame, pixels in enumerate(dataset.pixel_array.reshape(shape)):
        slope, intercept = (
            frame_value(dataset, frame, "PixelValueTransformationSequence", f"Rescale{part}")
            for part in ("Slope", "Intercept")
        )
        yield pixels * np.float32(slope or 1) + np.float32(intercept or 0)


def ct_series(headers: Mapping[Path, Any]) -> list[Series]:
    """Without scouts and screenshots. A series that holds several stacks counts as several."""
    groups: dict[object, dict[object, Path]] = defaultdict(dict)
    with quietly():
        for file, header in headers.items():
            with reading(file):
                kind, ways = header.get("ImageType") or (), header.get("ImageOrientationPatient") or ()
                is_picture = "Secondary" in getattr(header.get("SOPClassUID"), "name", "") and not ways
                if header.get("Modality") == "CT" and "LOCALIZER" not in kind and not is_picture:
                    layout = header.Rows, header.Columns, str(header.get("PixelSpacing")), *np.round(ways, 2)
                    place = header.get("SOPInstanceUID") or file, str(header.get("ImagePositionPatient"))
                    groups[header.get("SeriesInstanceUID"), *layout].setdefault(place, file)  # copies count once
    found = [Series({file: headers[file] for file in files.values()}) for files in groups.values()]
    return [series for series in found if len(series.headers) > 1 or _frame_count(series.header) > 1]


def find_ct(
    path: Path, uids: Collection[str] = (), grid: Grid | None = None, headers: Mapping[Path, Any] | None = None
) -> Series:
    """The series of a file, or in a folder the one that a segmentation refers to by its UIDs or shares a grid with."""
    if path.is_file():
        own = read_headers(path).get(path)
        if own is None:
            raise InputError(f"{path} cannot be read as an image. Give NIfTI, NRRD, MetaImage or DICOM.")
        uid = own.get("SeriesInstanceUID")
        headers = {
            x: h for x, h in read_headers(path.parent, nested=False).items() if h.get("SeriesInstanceUID") == uid
        }
    found = ct_series(read_headers(path) if headers is None else headers)
    if not found:
        raise InputError(f"{path} holds no DICOM CT series. Give the folder with the CT's slices, or an image file.")

    def narrowed(test: Callable[[Series], bool]) -> list[Series]:
        return [series for series in found if test(series)] or found

    found = narrowed(lambda series: path in series.headers)
    found = narrowed(lambda series: series.header.get("SeriesInstanceUID") in uids)
    found = narrowed(lambda series: series.header.get("FrameOfReferenceUID") in uids)
    found = narrowed(lambda series: len(found) > 1 and _has_grid(series, grid))
    if len({series.header.get("FrameOfReferenceUID") for series in found}) == 1:  # a scan and its reformations
        found = narrowed(lambda series: "ORIGINAL" in (series.header.get("ImageType") or ()))
    if len(found) > 1:
        raise InputError(
            f"{path} holds {len(found)} CT series that could be meant: {'; '.join(map(str, found[:8]))}. "
            "Give --ct one file of the series that you mean."
        )
    return found[0]


def _has_grid(series: Series, grid: Grid | None) -> bool:
    """However its axes are ordered."""
    with suppress(InputError):
        own = series.stack.grid.axial()
        return (
            grid is not None
            and own.shape == grid.axial().shape
            and np.allclose(own.corners, grid.axial().corners, 0, 0.5)
        )
    return False
