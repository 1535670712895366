"""Arguments that several commands take."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path

from bosslib.anatomy.patient import FACTS, Patient, statements
from bosslib.cli.case_arguments import SEGMENTATION_HELP


def add_output(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, metavar="OUT", required=True, help="the folder to write")


def add_cohort(parser: ArgumentParser) -> None:
    parser.add_argument("cases", type=Path, metavar="CASES", help=f"a folder in which each is {SEGMENTATION_HELP}")
    parser.add_argument("--labels", metavar="NAME_OR_FILE", help="the label table, for label maps without their own")
    parser.add_argument("--jobs", type=int, metavar="N", help="how many cases to work on at once (default: all cores)")


def add_study(parser: ArgumentParser) -> None:
    parser.add_argument("--study", type=Path, required=True, help="the study's folder, which is made if it is new")
    parser.add_argument(
        "--from-scratch",
        action=BooleanOptionalAction,
        help="learn from the study's cases alone, without the shipped prior; the study keeps this setting",
    )


def add_patient(parser: ArgumentParser, girths: bool = False) -> None:
    group = parser.add_argument_group("patient", "What is left out is taken from patient.json or DICOM, if there.")
    group.add_argument("--sex", metavar="F|M")
    group.add_argument("--height", dest="height_cm", metavar="CM", help="or with a unit: 1.75m, 5ft9in")
    group.add_argument("--weight", dest="weight_kg", metavar="KG", help="or with a unit: 154lb")
    group.add_argument("--age", dest="age_years", metavar="YEARS")
    if girths:
        group.add_argument("--waist", dest="waist_cm", metavar="CM", help="girth at the top of the iliac crests")
        group.add_argument("--chest", dest="chest_cm", metavar="CM", help="girth where it is fullest")
        group.add_argument("--hip", dest="hip_cm", metavar="CM", help="girth at the buttocks")
        group.add_argument(
            "--sagittal-diameter", dest="sagittal_diameter_cm", metavar="CM", help="of the abdomen, lying down"
        )


def patient_of(given: Namespace) -> Patient:
    return Patient().completed_by(statements("the command line", {fact: getattr(given, fact, None) for fact in FACTS}))
