"""Finding the cases in a folder of them."""

from collections import Counter
from pathlib import Path

from bosslib.anatomy.patient import Patient
from bosslib.anatomy.structures import STRUCTURES
from bosslib.errors import InputError
from bosslib.files.cases import CaseFiles
from bosslib.files.cohort_table import read_patients
from bosslib.files.images import is_image
from bosslib.files.label_tables import label_names
from bosslib.files.study import SETTINGS
from bosslib.files.study_cases import MOST_CASES

TABLE = "meta.csv"
PARTS_OF_A_CASE = {"segmentations", "labels", "meshes", *STRUCTURES}


def find_cases(folder: Path, labels: str | None = None) -> dict[str, tuple[CaseFiles, Patient]]:
    """Each subfolder and label map by name, in order, with absolute paths and what `meta.csv` says of its patient.

    `labels` serves the label maps that have no table of their own beside them. No scan is opened.
    """
    if not folder.is_dir():
        raise InputError(f"{folder} is no folder. Give the folder that holds the cases, unpacked.")
    paths = [path for path in sorted(folder.resolve().iterdir()) if _may_be_case(path)]
    stems = [_stem(path) for path in paths]
    if not paths or PARTS_OF_A_CASE.intersection(stems):
        raise InputError(
            f"{folder} is no folder of cases. Give one that holds a subfolder or a label map for each case."
        )
    if len(paths) > MOST_CASES:
        raise InputError(f"{folder} holds {len(paths):,} cases, and BOSS takes {MOST_CASES:,} at most. Split it.")
    if labels:
        label_names(paths[0], labels)  # a mistake here would fail every case
        labels = str(Path(labels).resolve()) if Path(labels).is_file() else labels

    patients = read_patients(folder / TABLE) if (folder / TABLE).is_file() else {}
    if patients and patients.keys().isdisjoint(stems):
        raise InputError(f"{folder / TABLE} lists none of the cases. Give each image_id a case's name, as {stems[0]}.")
    counts = Counter(stems)
    return {
        stem if counts[stem] == 1 else path.name: (
            CaseFiles(path, labels=None if own_label_table(path) else labels),
            patients.get(stem, Patient()),
        )
        for stem, path in zip(stems, paths, strict=True)
    }


def own_label_table(case: Path) -> Path | None:
    if case.is_dir():
        return next(case.glob("labels.json"), None)
    beside = case.with_name(case.name.split(".")[0] + ".json")
    return beside if beside.is_file() else None


def _may_be_case(path: Path) -> bool:
    if path.name.startswith((".", "__MACOSX")):
        return False
    return not any(path.glob(SETTINGS)) if path.is_dir() else is_image(path)


def _stem(path: Path) -> str:
    if path.is_dir():
        return path.name
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem
