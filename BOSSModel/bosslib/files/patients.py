"""What a `patient.json` or a DICOM header states about the patient. Nothing that identifies anyone is read."""

import json
from pathlib import Path

from bosslib.anatomy.patient import FACTS, Statement, statements
from bosslib.errors import InputError

DICOM_KEYWORDS = {
    "sex": "PatientSex",
    "age_years": "PatientAge",
    "height_cm": "PatientSize",  # in metres, though some sites type centimetres
    "weight_kg": "PatientWeight",
}


def stated_in_json(path: Path) -> dict[str, Statement]:
    try:
        record = json.loads(path.read_bytes())
        record.setdefault("age_years", record.get("age"))
    except (ValueError, AttributeError) as error:
        example = '{"sex": "F", "age": 50, "height_cm": 165, "weight_kg": 62}'
        raise InputError(f"{path} cannot be read. Write it as JSON, like {example}.") from error
    return statements(path.name, {fact: record.get(fact) for fact in FACTS})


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
