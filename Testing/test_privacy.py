"""Nothing that identifies a patient passes from DICOM into what BOSS writes or prints."""

import gzip
import shutil
import zipfile

import pydicom

from bosslib.cli.main import main

IDENTIFIERS = {
    "PatientName": "Quixley^Zebedee",
    "PatientID": "QX7731905",
    "PatientBirthDate": "19370214",
    "StudyDate": "20110923",
    "SeriesDate": "20110924",
    "AccessionNumber": "ACC5518273",
    "SeriesDescription": "Quixley abdomen",
    "InstitutionName": "Saint Wulfric",
    "StudyInstanceUID": "2.25.7731905001",
    "SeriesInstanceUID": "2.25.7731905002",
    "FrameOfReferenceUID": "2.25.7731905003",
}


def unpacked(path):
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return b"".join(map(archive.read, archive.namelist()))
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def test_no_identifier_leaves_a_dicom_series(data, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    case = shutil.copytree(data / "test" / "slab-dicom", tmp_path / "case", copy_function=shutil.copyfile)
    for path in (case / "dicom").iterdir():
        image = pydicom.dcmread(path)
        image.update(IDENTIFIERS | {"PatientSex": "F", "PatientAge": "074Y"})
        image.save_as(path)
    commands = [
        "register case -o out/result",
        "add out/result --study out/study",
        "export out/result --format dicom --spacing 10 -o out/phantom",
    ]
    assert [main(command.split()) for command in commands] == [0, 0, 0]
    for path in (case / "dicom").iterdir():
        path.write_bytes(path.read_bytes()[:5000])
    assert main(["surfaces", "case", "-o", "out/refused"]) == 2

    written = {str(path): unpacked(path) for path in (tmp_path / "out").rglob("*") if path.is_file()}
    assert b"074Y" in written[str(tmp_path / "out/result/report.json")]  # so the headers were read
    written["messages"] = "".join([*capsys.readouterr(), *written]).encode()
    secrets = [*IDENTIFIERS.values(), "Quixley", "Zebedee", "1937-02-14", "2011-09-2"]
    assert [(name, text) for name, content in written.items() for text in secrets if text.encode() in content] == []
