"""What the names and the codes of segments mean."""

import pytest

from bosslib.anatomy.labels import Meaning, meaning_of
from bosslib.anatomy.structures import STRUCTURES
from bosslib.anatomy.terminology import SIDE_CODES, Codes, coded_label, segment_label

LEFT, RIGHT = SIDE_CODES


@pytest.mark.parametrize(
    ("spellings", "name"),
    [
        ("Left Kidney|kidney_l|Kidney_L|KidneyLeft|Kidney (L)|Lt kidney|KIDNEY-LEFT", "kidney_left"),
        ("vertebra_L1|L1 vertebra|VB_L1|L1|vertebraL1", "vertebrae_L1"),
        ("Th12|T12 vertebra", "vertebrae_T12"),
        ("VB_T01", "vertebrae_T1"),
        ("Rib01_R|right 1st rib|First rib right", "rib_right_1"),
        ("bladder|Urinary Bladder", "urinary_bladder"),
        ("BODY|External|Body contour", "skin"),
        ("Upper lobe of left lung|left upper lobe|Lung_LUL", "lung_upper_lobe_left"),
        ("middle lobe of lung|Middle lobe of right lung|Lung_RML", "lung_middle_lobe_right"),
        ("Small Intestine|Bowel_Small", "small_bowel"),
        ("Left ventricle of heart", "heart_ventricle_left"),
    ],
)
def test_a_label_is_known_in_all_its_spellings(spellings, name):
    assert meaning_of(name)
    assert {meaning_of(spelling) for spelling in spellings.split("|")} == {meaning_of(name)}


@pytest.mark.parametrize("label", ["gall bladder", "Femur_Head_L", "liver 2", "PTV", "left ventricle", "liver 肿瘤"])
def test_a_label_that_may_be_something_else_is_not_used(label):
    assert meaning_of(label) is None


def test_every_code_leads_back_to_its_structure_or_part():
    kidney = STRUCTURES["kidney_left"].snomed
    for structure in STRUCTURES.values():
        side = {"left": LEFT, "right": RIGHT, "": ""}[structure.side]
        assert coded_label(Codes(structure.snomed, side)) == structure.name
        for part in (part for part in structure.part_details if part.snomed):
            codes = Codes(part.snomed, "", kidney, side) if "cyst" in part.name else Codes(part.snomed, side)
            assert meaning_of(coded_label(codes)) == Meaning(structure.name, part.name)


@pytest.mark.parametrize(
    ("fields", "names", "label"),
    [
        ("SCT^45653009^Upper lobe of lung~SCT^7771000^Left", ["Segment_1", "lung"], "lung_upper_lobe_left"),
        ("SCT^72481006^Middle lobe of right lung~^^", ["Segment_1"], "lung_middle_lobe_right"),
        ("SRT^T-71000^Kidney~SRT^G-A100^Right", ["Segment_1"], "kidney_right"),
        ("SCT^71341001^Femur~^^", ["Segment_1", "Femur L"], "Femur L"),
        ("SCT^367643001^Cyst~^^~Regions~SCT^64033007^Kidney~SCT^7771000^Left", ["Cyst"], "kidney_cyst_left"),
        ("SCT^367643001^Cyst~^^~Regions~SCT^10200004^Liver~SCT^7771000^Left", ["Cyst"], "Cyst"),
        ("SCT^85756007^Tissue~^^", ["Segment_1", "Spleen"], "Spleen"),
        ("SCT^85756007^Tissue~^^", ["femur_left", "Femur"], "femur_left"),
        ("SCT^85756007^Tissue~^^", ["Segment_1", "Marker"], "Marker"),
    ],
)
def test_a_segment_goes_by_its_codes_and_then_its_names(fields, names, label):
    assert segment_label(Codes.of_tag(f"Context~SCT^123037004^Anatomical Structure~{fields}"), names) == label
