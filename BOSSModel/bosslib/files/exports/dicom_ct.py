"""The CT series of a phantom, and what its SEG and RTSTRUCT share with it."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np
from pydicom.uid import CTImageStorage, generate_uid

from bosslib import __version__
from bosslib.files.exports.dicom_encoding import Attributes, items, write_dicom
from bosslib.geometry.transforms import FLIP_RAS_LPS
from bosslib.phantoms.phantom import Phantom

AXIAL = [1, 0, 0, 0, 1, 0]


@dataclass(frozen=True)
class Series:
    uid: str
    positions: list[list[float]]  # of each slice's first voxel, LPS mm
    references: list[bytes]  # to each slice, as the item of a sequence
    instances: list[Attributes]  # the same, to build on


def new_uid() -> str:
    return str(generate_uid(prefix=None))


def new_study(phantom: Phantom) -> Attributes:
    """Of a new, made-up patient. Nothing of a scan's own identity, dates or frame of reference is in it."""
    uid, now = new_uid(), datetime.now()
    return {
        "SyntheticData": "YES",
        "PatientName": "Synthetic^Phantom",
        "PatientID": f"BOSS-{uid[-10:]}",
        "PatientBirthDate": "",
        "PatientSex": phantom.body.patient.sex or "",
        "PatientWeight": round(phantom.mass_kg, 1),
        "StudyInstanceUID": uid,
        "StudyID": "1",
        "StudyDate": f"{now:%Y%m%d}",
        "StudyTime": f"{now:%H%M%S}",
        "StudyDescription": "Synthetic phantom, not for clinical use",
        "AccessionNumber": "",
        "ReferringPhysicianName": "",
        "FrameOfReferenceUID": new_uid(),
        "PositionReferenceIndicator": "",
        "Manufacturer": "BOSS",
        "ManufacturerModelName": "BOSS",
        "DeviceSerialNumber": "0",
        "SoftwareVersions": __version__,
    }


def new_series(modality: str, number: int, description: str, sop_class: str) -> Attributes:
    return {
        "Modality": modality,
        "SeriesInstanceUID": new_uid(),
        "SeriesNumber": number,
        "SeriesDescription": description,
        "SOPClassUID": sop_class,
        "SOPInstanceUID": new_uid(),
        "InstanceNumber": 1,
    }


def image_of(phantom: Phantom, bits: int, signed: bool) -> Attributes:
    return {
        "Rows": phantom.grid.shape[1],
        "Columns": phantom.grid.shape[2],
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": bits,
        "BitsStored": bits,
        "HighBit": bits - 1,
        "PixelRepresentation": int(signed),
    }


def write_ct(folder: Path, phantom: Phantom, study: Attributes) -> Series:
    spacing = phantom.spacing_mm
    shared = study | new_series("CT", 1, "Synthetic CT", CTImageStorage) | image_of(phantom, 16, signed=True)
    shared |= {
        "ImageType": ["DERIVED", "SECONDARY", "AXIAL"],
        "DerivationDescription": "Computed from a body model, with one CT number for each tissue",
        "BodyPartExamined": "WHOLEBODY",
        "PatientPosition": "HFS",
        "ImageOrientationPatient": AXIAL,
        "PixelSpacing": [spacing, spacing],
        "SliceThickness": spacing,
        "KVP": 120,
        "AcquisitionNumber": 1,
        "RescaleIntercept": 0,
        "RescaleSlope": 1,
        "RescaleType": "HU",
        "WindowCenter": 40,
        "WindowWidth": 400,
    }
    x, y, bottom = np.round((FLIP_RAS_LPS @ phantom.grid.index_to_ras)[:3, 3], 3).tolist()
    positions, instances = [], []
    folder.mkdir()
    for number, plane in enumerate(phantom.hounsfield.voxels):
        uid, position = new_uid(), [x, y, round(bottom + number * spacing, 6)]
        own = {"SOPInstanceUID": uid, "InstanceNumber": number + 1, "ImagePositionPatient": position}
        write_dicom(folder / f"{number + 1:05}.dcm", shared | own | {"PixelData": plane.astype("<i2").tobytes()})
        positions.append(position)
        instances.append({"ReferencedSOPClassUID": CTImageStorage, "ReferencedSOPInstanceUID": uid})
    return Series(shared["SeriesInstanceUID"], positions, [items(each) for each in instances], instances)
