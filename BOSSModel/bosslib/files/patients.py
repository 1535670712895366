"""What a DICOM header states about the patient. Nothing that identifies anyone is read."""

from pathlib import Path

from bosslib.anatomy.patient import Statement

DICOM_KEYWORDS = {
    "sex": "PatientSex",
    "age_years": "PatientAge",
    "height_cm": "PatientSize",  # in metres, though some sites type centimetres
    "weight_kg": "PatientWeight",
}


def stated_in_dicom(path: Path) -> dict[str, Statement]:
    """From one file of a series."""
    import pydicom  # slow to import, and NIfTI does without

    header = pydicom.dcmread(path, stop_before_pixels=True, specific_tags=[*DICOM_KEYWORDS.values()], force=True)
    values = {fact: (header.get(keyword), keyword) for fact, keyword in DICOM_KEYWORDS.items()}
    return {
        fact: Statement(str(value), f"DICOM {keyword}")
        for fact, (value, keyword) in values.items()
        if value not in (None, "")
    }
