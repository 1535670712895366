"""Write a tiny synthetic model, body and study in the current format version. Run it once for each new version."""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1]))

from bosslib.anatomy.findings import Finding
from bosslib.anatomy.patient import Patient
from bosslib.files.archive import FORMAT_VERSION
from bosslib.files.body_file import write_body
from bosslib.files.model_file import write_model
from bosslib.workflows import cohort
from tiny_model import tiny_body, tiny_model, tiny_workers


def main():
    folder = Path(__file__).parent / f"version{FORMAT_VERSION}"
    folder.mkdir()  # the files of a released version are never made again
    write_model(folder / "model.boss", tiny_model())
    findings = (Finding("absent", ("spleen",), "The spleen has no label."),)
    write_body(folder / "body.boss", tiny_body(0, patient=Patient("F", 165, 62), findings=findings))
    cohort.run_locally = tiny_workers
    with TemporaryDirectory() as scratch:
        (cases := Path(scratch, "cases")).mkdir()
        for seed, name in enumerate(("first", "second"), 1):
            (cases / f"{name}.nii").write_text(str(seed))
        cohort.cohort(cohort.CohortOptions(cases, Path(scratch, "study"), model=folder / "model.boss"))
        # As a zip, because git may change the line ends of its listing, which would then count as edited.
        shutil.make_archive(str(folder / "study"), "zip", Path(scratch, "study"))


if __name__ == "__main__":
    main()
