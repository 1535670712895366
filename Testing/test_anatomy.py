import pytest

from bosslib.anatomy.labels import REGIONS, Meaning, meaning_of
from bosslib.anatomy.patient import Patient, statements
from bosslib.errors import InputError


@pytest.mark.parametrize(
    ("label", "meaning"),
    [
        ("Left Kidney", Meaning("kidney_left")),
        ("Kidney_L", Meaning("kidney_left")),
        ("L1 vertebra", Meaning("vertebrae_L1")),
        ("vertebra_L6", Meaning("vertebrae_L6")),
        ("clavicle_right", Meaning("clavicula_right")),
        ("BODY", Meaning("skin")),
        ("lungs", Meaning("lung")),
        ("tibia", Meaning("tibia")),
        ("carpal", Meaning("hand", "carpal")),
        ("lung_lower_lobe_left", Meaning("lung_left", "lung_lower_lobe_left")),
        ("vertebrae_S1", Meaning("sacrum", "vertebrae_S1")),
        ("gluteus_maximus_left", None),
        ("kidney_tumour", None),
    ],
)
def test_labels_are_recognised_as_segmenters_spell_them(label, meaning):
    assert meaning_of(label) == meaning


def test_an_unsided_label_covers_both_sides():
    assert REGIONS["tibia"] == ("tibia_left", "tibia_right")


@pytest.mark.parametrize("facts", [("X", None, None), ("F", 1.65, 60), ("F", 165, 6), ("M", float("nan"), 70)])
def test_an_impossible_patient_is_refused(facts):
    with pytest.raises(InputError):
        Patient(*facts)


def test_what_the_user_says_takes_precedence():
    stated = statements("a table", {"sex": "female", "height_cm": "16", "weight_kg": 60})
    assert Patient(height_cm=170).completed_by(stated) == Patient("F", 170, 60)


@pytest.mark.parametrize(
    ("fact", "text", "value"),
    [
        *(("height_cm", text, 175) for text in ("175", "1.75", "1,75", "1.75m", "175 CM", "1750mm", "1m75", 175.0)),
        *(("height_cm", text, 175.26) for text in ("5ft9in", "5'9\"", "5' 9", "69in")),
        ("weight_kg", "154lb", 69.85),
        ("weight_kg", "11st", 69.85),
        ("weight_kg", "70,5 kg", 70.5),
        ("age_years", "045Y", 45),
        ("waist_cm", "0.9", 90),
        *(("sex", text, "M") for text in ("m", "male", " M ")),
        ("sex", "O", None),
        *(("height_cm", text, None) for text in ("0", "", "0.0", "n/a")),
    ],
)
def test_a_value_is_read_as_people_write_it_and_the_reading_is_kept(fact, text, value):
    patient = Patient().completed_by(statements("a table", {fact: text}))
    assert getattr(patient, fact) == value
    assert patient.sources[fact].startswith(f"a table: {str(text)!r}, read as {value or 'unknown'}")


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"height_cm": "69"}, "140 to 205 cm"),
        ({"height_cm": "tall"}, "with a unit"),
        ({"height_cm": "-175"}, "with a unit"),
        ({"weight_kg": "70m"}, "kg, lb"),
        ({"height_cm": 150, "weight_kg": 150}, "34 to 124 kg"),
        ({"sex": "1"}, "F or M"),
    ],
)
def test_an_impossible_value_is_refused_or_if_it_is_not_needed_left_unknown(values, message):
    with pytest.raises(InputError, match=f"{message}.*a table"):
        Patient().completed_by(statements("a table", values))
    patient, fact = Patient().completed_by(statements("a table", values), strict=False), list(values)[-1]
    assert getattr(patient, fact) is None
    assert message in patient.sources[fact]


@pytest.mark.parametrize("age", ["006M", "012Y", "17"])
def test_a_child_is_always_refused(age):
    with pytest.raises(InputError, match="18 to 110 years"):
        Patient().completed_by(statements("DICOM", {"age_years": age}), strict=False)
