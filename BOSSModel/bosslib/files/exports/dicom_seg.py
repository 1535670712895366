"""A binary DICOM Segmentation, with a frame for each slice of each structure."""

from pathlib import Path

import numpy as np
from pydicom.uid import SegmentationStorage

from bosslib.anatomy.structures import STRUCTURES
from bosslib.files.exports.codes import CATEGORY, Code, type_and_side
from bosslib.files.exports.dicom_ct import AXIAL, Series, image_of, new_series, new_uid
from bosslib.files.exports.dicom_encoding import Attributes, items, write_dicom
from bosslib.phantoms.phantom import Phantom

RGB_TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])


def write_seg(path: Path, phantom: Phantom, study: Attributes, ct: Series) -> None:
    purpose = _coded(("121322", "Source image for image processing operation"), "DCM")
    derivation = {"DerivationCodeSequence": items(_coded(("113076", "Segmentation"), "DCM"))}
    source = {"PurposeOfReferenceCodeSequence": items(purpose), "SpatialLocationsPreserved": "YES"}
    by_slice = [
        {
            "DerivationImageSequence": items(derivation | {"SourceImageSequence": instance | source}),
            "PlanePositionSequence": items({"ImagePositionPatient": position}),
        }
        for instance, position in zip(ct.instances, ct.positions, strict=True)
    ]
    frames, pixels, lowest = [], [], min(box[0].start for box in phantom.boxes.values())
    for number, (value, name) in enumerate(phantom.names.items(), 1):
        span, segment = phantom.boxes[name][0], items({"ReferencedSegmentNumber": number})
        for level in range(span.start, span.stop):
            content = {"DimensionIndexValues": [number, level - lowest + 1]}
            frames.append(by_slice[level] | {"FrameContentSequence": content, "SegmentIdentificationSequence": segment})
            pixels.append(np.packbits(phantom.labels.voxels[level] == value, bitorder="little").tobytes())

    organisation, spacing = {"DimensionOrganizationUID": new_uid()}, phantom.spacing_mm
    dimensions = {
        "ReferencedSegmentNumber": "SegmentIdentificationSequence",
        "ImagePositionPatient": "PlanePositionSequence",
    }
    measures = {"PixelSpacing": [spacing, spacing], "SliceThickness": spacing, "SpacingBetweenSlices": spacing}
    own = {
        "ImageType": ["DERIVED", "PRIMARY"],
        "ContentDate": study["StudyDate"],
        "ContentTime": study["StudyTime"],
        "ContentLabel": "BOSS",
        "ContentDescription": "Structures of a synthetic phantom",
        "ContentCreatorName": "",
        "LossyImageCompression": "00",
        "SegmentationType": "BINARY",
        "SegmentsOverlap": "NO",
        "SegmentSequence": [_segment(number, name) for number, name in enumerate(phantom.names.values(), 1)],
        "ReferencedSeriesSequence": {
            "SeriesInstanceUID": ct.uid,
            "ReferencedInstanceSequence": b"".join(ct.references),
        },
        "DimensionOrganizationSequence": organisation,
        "DimensionIndexSequence": [
            organisation | {"DimensionIndexPointer": index, "FunctionalGroupPointer": group}
            for index, group in dimensions.items()
        ],
        "SharedFunctionalGroupsSequence": {
            "PixelMeasuresSequence": measures,
            "PlaneOrientationSequence": {"ImageOrientationPatient": AXIAL},
        },
        "NumberOfFrames": len(frames),
        "PerFrameFunctionalGroupsSequence": frames,
        "PixelData": b"".join(pixels),
    }
    series = new_series("SEG", 2, "Synthetic segmentation", SegmentationStorage)
    write_dicom(path, study | series | image_of(phantom, 1, signed=False) | own)


def _segment(number: int, name: str) -> Attributes:
    kind, side = type_and_side(name)
    modifier = {"SegmentedPropertyTypeModifierCodeSequence": _coded(side)} if side else {}
    return {
        "SegmentNumber": number,
        "SegmentLabel": name,
        "SegmentAlgorithmType": "AUTOMATIC",
        "SegmentAlgorithmName": "BOSS",
        "SegmentedPropertyCategoryCodeSequence": _coded(CATEGORY),
        "SegmentedPropertyTypeCodeSequence": _coded(kind) | modifier,
        "RecommendedDisplayCIELabValue": _lab(STRUCTURES[name].colour),
    }


def _lab(colour: tuple[int, ...]) -> list[int]:
    """CIELab in 16 bits, of an sRGB colour that is not near black."""
    linear = ((np.array(colour) / 255 + 0.055) / 1.055) ** 2.4
    x, y, z = np.cbrt(RGB_TO_XYZ @ linear / RGB_TO_XYZ.sum(axis=1))
    return [round(655.35 * (116 * y - 16)), round(257 * (128 + 500 * (x - y))), round(257 * (128 + 200 * (y - z)))]


def _coded(code: Code, scheme: str = "SCT") -> Attributes:
    return {"CodeValue": code[0], "CodingSchemeDesignator": scheme, "CodeMeaning": code[1]}
