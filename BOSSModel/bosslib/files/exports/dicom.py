"""DICOM: a synthetic CT series in `ct/`, with `seg.dcm` and `rtstruct.dcm` on it."""

from pathlib import Path

from bosslib.files.exports.dicom_ct import new_study, write_ct
from bosslib.files.exports.dicom_rtstruct import write_rtstruct
from bosslib.files.exports.dicom_seg import write_seg
from bosslib.files.exports.masses import write_masses
from bosslib.phantoms.phantom import Phantom


def write(folder: Path, phantom: Phantom) -> None:
    study = new_study(phantom)
    series = write_ct(folder / "ct", phantom, study)
    write_seg(folder / "seg.dcm", phantom, study, series)
    write_rtstruct(folder / "rtstruct.dcm", phantom, study, series)
    write_masses(folder / "masses.csv", phantom)
