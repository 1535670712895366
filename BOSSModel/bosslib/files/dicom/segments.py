"""Segmentations from DICOM SEG and RTSTRUCT files."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from pydicom.pixels import iter_pixels

from bosslib.anatomy.labels import meaning_of
from bosslib.anatomy.terminology import Codes, segment_label, snomed_code
from bosslib.files.dicom.contours import contour_sections
from bosslib.files.dicom.headers import check_codec, frame_value, quietly, read_whole, reading
from bosslib.files.dicom.stacks import Stack
from bosslib.files.stored_image import check_size
from bosslib.geometry.volume import Piece, occupied
from bosslib.surfaces.segmentation import Segmentation, united


class DicomSegments:
    """One SEG or RTSTRUCT file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with quietly(), reading(path):
            self._dataset = read_whole(path)
            self.uids = set(_references(self._dataset))  # of its series of images and its frame of reference

    def read(self, scan: Stack | None) -> Segmentation:
        """The slices of the scan that it was made on, if known, tell where that ends and how thick they are."""
        dataset = self._dataset
        with quietly(), reading(self.path):
            if dataset.Modality == "RTSTRUCT":
                stack, sections = contour_sections(self.path, dataset, scan)
                # Planners leave most ROIs of their template undrawn, which does not say that an organ is absent.
                labels = {number: label for number, label in _roi_labels(dataset) if number in sections}
            else:
                stack, sections = _frame_sections(self.path, dataset, scan)
                labels = dict(_segment_labels(dataset))
        found = ((labels.get(n, f"label {n}"), stack.mask(sections[n])) for n in sorted(sections))
        masks = united((label, mask) for label, mask in found if mask)
        empty = tuple(dict.fromkeys(label for label in labels.values() if label not in masks))
        segmentation = Segmentation(masks, stack.grid, empty=empty)
        return segmentation if stack.is_whole_scan else segmentation.with_margins()


def _references(dataset: Any) -> Iterator[str]:
    yield from (item.get("SeriesInstanceUID") for item in dataset.get("ReferencedSeriesSequence") or ())
    for frame in (dataset, *(dataset.get("ReferencedFrameOfReferenceSequence") or ())):
        yield frame.get("FrameOfReferenceUID") or ""
        for study in frame.get("RTReferencedStudySequence") or ():
            yield from (item.get("SeriesInstanceUID") for item in study.get("RTReferencedSeriesSequence") or ())


def _code(item: Any, sequence: str, modifiers: str) -> tuple[str, str]:
    """A SNOMED code and its modifier."""
    code = (item.get(sequence) or [{}])[0]
    both = code, (code.get(modifiers) or [{}])[0]
    kind, modifier = (snomed_code(x.get("CodingSchemeDesignator", ""), x.get("CodeValue", "")) for x in both)
    return kind, modifier


def _segment_labels(dataset: Any) -> Iterator[tuple[int, str]]:
    for segment in dataset.SegmentSequence:
        kind = _code(segment, "SegmentedPropertyTypeCodeSequence", "SegmentedPropertyTypeModifierCodeSequence")
        region = _code(segment, "AnatomicRegionSequence", "AnatomicRegionModifierSequence")
        name = segment.get("SegmentLabel") or ""
        names = [name, segment.get("SegmentDescription") or "", name]  # an unknown segment goes by its label
        if number := int(segment.SegmentNumber):  # 0 is the background of a label map
            yield number, segment_label(Codes(*kind, *region), names) or f"label {number}"


def _roi_labels(dataset: Any) -> Iterator[tuple[int, str]]:
    notes = {item.get("ReferencedROINumber"): item for item in dataset.get("RTROIObservationsSequence") or ()}
    for roi in dataset.StructureSetROISequence:
        note = notes.get(roi.ROINumber, {})
        codes = Codes(*_code(note, "RTROIIdentificationCodeSequence", "SegmentedPropertyTypeModifierCodeSequence"))
        label = segment_label(codes, [roi.get("ROIName") or f"label {roi.ROINumber}"])
        is_outline = note.get("RTROIInterpretedType") == "EXTERNAL" and not meaning_of(label)
        yield int(roi.ROINumber), "external" if is_outline else label


def _frame_sections(path: Path, dataset: Any, scan: Stack | None) -> tuple[Stack, dict[int, dict[int, Piece]]]:
    """By the number of the segment, and then by the slice."""
    check_size(path, (1, dataset.Rows, dataset.Columns))
    check_codec(path, dataset)
    count = len(dataset.PerFrameFunctionalGroupsSequence)
    own, slices = Stack.of_frames(path, [(dataset, frame) for frame in range(count)])
    stack, renumbered = own.within(scan)
    sections: dict[int, dict[int, Piece]] = defaultdict(dict)
    for frame, (index, pixels) in enumerate(zip(renumbered[slices].tolist(), _frames(dataset, count), strict=True)):
        if dataset.SegmentationType == "LABELMAP":
            masks = {int(value): pixels == value for value in np.flatnonzero(np.bincount(pixels.ravel())) if value}
        else:
            number = frame_value(dataset, frame, "SegmentIdentificationSequence", "ReferencedSegmentNumber")
            masks = {int(number): pixels > int(dataset.get("MaximumFractionalValue") or 1) // 2}
        for number, mask in masks.items():
            if piece := occupied(mask[None]):
                sections[number][index] = piece[0], piece[1].copy()
    return stack, sections


def _frames(dataset: Any, count: int) -> Iterator[np.ndarray]:
    if dataset.BitsAllocated > 1 or dataset.file_meta.TransferSyntaxUID.is_compressed:
        yield from iter_pixels(dataset)
        return
    size, packed = dataset.Rows * dataset.Columns, np.frombuffer(dataset.PixelData, np.uint8)
    for first in range(0, count * size, size):  # a frame may start within a byte
        bits = np.unpackbits(packed[first // 8 : (first + size + 7) // 8], bitorder="little")
        yield bits[first % 8 :][:size].reshape(dataset.Rows, dataset.Columns)
