"""Finding the cases in a folder of them."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from bosslib.anatomy.patient import Statement, Statements
from bosslib.anatomy.structures import STRUCTURES
from bosslib.errors import InputError
from bosslib.files.cases import LABEL_MAP_NAMES, CaseFiles, first_in
from bosslib.files.cohort_table import read_patients
from bosslib.files.images import is_image, stem_of
from bosslib.files.label_tables import chosen_table, own_table, shared_table
from bosslib.files.study import SETTINGS
from bosslib.files.study_cases import MOST_CASES

TABLE = "meta.csv"
PARTS_OF_A_CASE = {"segmentations", "labels", "meshes", *STRUCTURES}


def find_cases(folder: Path, labels: str | None = None) -> dict[str, CaseFiles]:
    """Each subfolder and label map by name, in order, with absolute paths and what the table says of its patient.

    `labels` serves the label maps that have no table of their own beside them. No scan is opened.
    """
    if not folder.is_dir():
        raise InputError(f"{folder} is no folder. Give the folder that holds the cases, unpacked.")
    paths = [path for path in sorted(folder.resolve().iterdir()) if _may_be_case(path)]
    stems = [path.name if path.is_dir() else stem_of(path) for path in paths]
    if not paths or PARTS_OF_A_CASE.intersection(stems):
        raise InputError(
            f"{folder} is no folder of cases. Give one that holds a subfolder or a label map for each case."
        )
    if len(paths) > MOST_CASES:
        raise InputError(f"{folder} holds {len(paths):,} cases, and BOSS takes {MOST_CASES:,} at most. Split it.")
    if labels:
        chosen_table(labels)  # a mistake here would fail every case
        labels = str(Path(labels).resolve()) if Path(labels).is_file() else labels

    counts, stated = Counter(stems), _stated(folder, stems)
    return {
        stem if counts[stem] == 1 else path.name: CaseFiles(
            path, labels=labels if labels and not _own_table(path) else None, stated=stated.get(stem, {})
        )
        for stem, path in zip(stems, paths, strict=True)
    }


def own_label_table(case: Path) -> Path | None:
    """The file that names a case's labels, unless `--labels` or its header does."""
    return _own_table(case) or shared_table(case.parent)


def _own_table(case: Path) -> Path | None:
    if not case.is_dir():
        return own_table(case)
    label_map = first_in(case, *LABEL_MAP_NAMES)
    return (label_map and own_table(label_map)) or shared_table(case)


def _may_be_case(path: Path) -> bool:
    if path.name.startswith((".", "__MACOSX")):
        return False
    return not any(path.glob(SETTINGS)) if path.is_dir() else is_image(path) or path.suffix.lower() == ".dcm"


def _stated(folder: Path, stems: Sequence[str]) -> dict[str, Statements]:
    """By `meta.csv`, or else by the one other table of patients in the folder."""
    if path := first_in(folder, TABLE):
        tables = {path: read_patients(path)}
    else:
        files = [file for file in sorted(folder.glob("[!.]*")) if file.suffix.lower() in (".csv", ".tsv")]
        tables = {file: patients for file in files if (patients := read_patients(file, required=False))}
    if len(tables) > 1:
        names = " and ".join(file.name for file in tables)
        raise InputError(f"{folder} has several tables of patients: {names}. Call the one that you mean {TABLE}.")
    for path, patients in tables.items():
        listed, wanted = Counter(map(_loosely, patients)), Counter(map(_loosely, set(stems)))
        by_key = {key: stated for name, stated in patients.items() if listed[key := _loosely(name)] == wanted[key] == 1}
        found = {stem: stated for stem in stems if (stated := patients.get(stem) or by_key.get(_loosely(stem)))}
        if patients and not found:
            raise InputError(f"{path} lists none of the cases. Give each row a case's name, such as {stems[0]}.")
        unlisted = Statement("", f"{path.name}, which has no row for this case")
        return dict.fromkeys(stems, dict.fromkeys(next(iter(patients.values()), ()), unlisted)) | found
    return {}


def _loosely(name: str) -> str:
    """macOS stores accents apart from their letters, and a spreadsheet drops the zeros that lead a number."""
    bare = stem_of(Path(name)) if is_image(Path(name)) else name
    return unicodedata.normalize("NFC", bare).casefold().lstrip("0")
