"""A DICOM RT Structure Set whose contours run along the voxels' sides, so that it holds the same voxels as the SEG."""

from pathlib import Path

import numpy as np
from pydicom.uid import RTStructureSetStorage

from bosslib.anatomy.structures import STRUCTURES
from bosslib.files.exports.dicom_ct import Series, new_series
from bosslib.files.exports.dicom_encoding import Attributes, items, write_dicom
from bosslib.geometry.outlines import outlines
from bosslib.phantoms.phantom import Phantom

STUDY_CLASS = "1.2.840.10008.3.1.2.3.1"  # Detached Study Management, by which planning systems expect a study named


def write_rtstruct(path: Path, phantom: Phantom, study: Attributes, ct: Series) -> None:
    frame, names = study["FrameOfReferenceUID"], phantom.names
    own = {
        "OperatorsName": "",
        "StructureSetLabel": "BOSS synthetic",
        "StructureSetDate": study["StudyDate"],
        "StructureSetTime": study["StudyTime"],
        "ApprovalStatus": "UNAPPROVED",
        "ReferencedFrameOfReferenceSequence": {
            "FrameOfReferenceUID": frame,
            "RTReferencedStudySequence": {
                "ReferencedSOPClassUID": STUDY_CLASS,
                "ReferencedSOPInstanceUID": study["StudyInstanceUID"],
                "RTReferencedSeriesSequence": {
                    "SeriesInstanceUID": ct.uid,
                    "ContourImageSequence": b"".join(ct.references),
                },
            },
        },
        "StructureSetROISequence": [
            {
                "ROINumber": value,
                "ReferencedFrameOfReferenceUID": frame,
                "ROIName": name,
                "ROIGenerationAlgorithm": "AUTOMATIC",
            }
            for value, name in names.items()
        ],
        "ROIContourSequence": [
            {
                "ReferencedROINumber": value,
                "ROIDisplayColor": list(STRUCTURES[name].colour),
                "ContourSequence": contours,
            }
            for (value, name), contours in zip(names.items(), _contours(phantom, ct), strict=True)
        ],
        "RTROIObservationsSequence": [
            {
                "ObservationNumber": value,
                "ReferencedROINumber": value,
                "RTROIInterpretedType": "EXTERNAL" if name == "skin" else "ORGAN",
                "ROIInterpreter": "",
            }
            for value, name in names.items()
        ],
    }
    write_dicom(path, study | new_series("RTSTRUCT", 3, "Synthetic structures", RTStructureSetStorage) | own)


def _contours(phantom: Phantom, ct: Series) -> list[bytes]:
    """Of each structure. The skin's are those of the whole body."""
    labels, (x, y, _) = phantom.labels.voxels, ct.positions[0]
    sides = (np.arange(max(labels.shape[1:]) + 1) - 0.5) * phantom.spacing_mm
    xs, ys, zs = (
        np.array([f"{round(float(place), 6):.10g}" for place in places], object)
        for places in (x + sides, y + sides, [position[2] for position in ct.positions])
    )
    sequences = []
    for value, name in phantom.names.items():
        box = tuple(slice(0, size) for size in labels.shape) if name == "skin" else phantom.boxes[name]
        contours, start = [], np.array([span.start for span in box])
        for corners in outlines(labels > 0 if name == "skin" else labels[box] == value):
            k, j, i = (corners + start).T
            contours.append(
                {
                    "ContourImageSequence": ct.references[k[0]],
                    "ContourGeometricType": "CLOSED_PLANAR",
                    "NumberOfContourPoints": len(corners),
                    "ContourData": "\\".join(np.array([xs[i], ys[j], zs[k]]).T.ravel().tolist()),
                }
            )
        sequences.append(items(*contours))
    return sequences
