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
