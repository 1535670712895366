"""Finding a cohort's cases, and what its table says of each."""

import json
import unicodedata

import pytest

import other_writers as writers
import small_scan as scan
from bosslib.anatomy.patient import Patient
from bosslib.cli.main import main
from bosslib.errors import InputError
from bosslib.files.cases import read_case
from bosslib.files.cohorts import find_cases

NAMES = ["007", "Jürgen", "s3"]
PATIENTS = [Patient("F", 165.1, 62.5, 40), Patient("M", 175, 80), Patient()]


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


def patients_in(folder, table, name="meta.csv"):
    on_a_mac = [unicodedata.normalize("NFD", case) for case in NAMES]
    found = find_cases(write(folder, {name: table, **{f"{case}.nii.gz": "" for case in on_a_mac}}))
    return [Patient().completed_by(files.stated) for files in found.values()]


def test_totalsegmentators_layout_is_read(tmp_path):
    names = ["s0000", "s0001", "s0002", "s0003"]
    write(tmp_path, {f"{name}/{file}": "" for name in names for file in ("ct.nii.gz", "segmentations/liver.nii.gz")})
    table = "\ufeffimage_id;age;gender;institute;split\r\ns0001;61.00;m;A;train\r\ns0000;29.00;f;I;\r\ns0002;;;B;\r\n"
    found = find_cases(write(tmp_path, {"meta.csv": table, "study/study.boss": "", "__MACOSX/x": ""}))
    assert {name: Patient().completed_by(files.stated) for name, files in found.items()} == dict(
        zip(names, [Patient("F", age_years=29), Patient("M", age_years=61), Patient(), Patient()], strict=True)
    )


def test_the_label_table_serves_label_maps_without_their_own(tmp_path, monkeypatch):
    names = ["a.1.nii.gz", "b.nii", "b.nrrd", "c.nii.gz", "c.json", "d/labels.json", "notes.txt", "._a.nii.gz"]
    write(tmp_path / "cases", dict.fromkeys(names, ""))
    monkeypatch.chdir(write(tmp_path, {"table.json": '{"1": "liver"}'}))
    found = {name: files.labels for name, files in find_cases(tmp_path / "cases", "table.json").items()}
    table = str(tmp_path / "table.json")
    assert found == {"a.1": table, "b.nii": table, "b.nrrd": table, "c": None, "d": None}


@pytest.mark.parametrize(
    "table",
    [
        "image_id,gender,age,height_cm,weight_kg\n007,F,40,1.651E+02,62.5\nJürgen,Male,,175,80\ns3\n",
        "Our cohort;;;\r\n;;\r\nCase;Sex;Age;Height (m);Weight [kg]\r\n7;w;40;1,651;62,5\r\n;;;;\r\n"
        "jürgen;m;0;1,75;80\r\ns3;O;#N/A;0;#DIV/0!\r\n",
        'sep=;\n\n"Gender"; "Image ID";Stature (in);"Body weight (lb)";Age in years;Hip\n'
        ' f ; 007.nii.gz;65;137,79;40;1\n;\n"m";"Jürgen";175 cm;80kg\nN/A;s3',
        'ID\tnote\tPatientSex\tPatientSize\tPatientWeight\tPatientAge\r007\t"two\rlines"\tf\t1.651\t62.5\t040Y\r'
        "Jürgen\t\tM\t1.75\t80\t\r",
    ],
)
@pytest.mark.parametrize("name", ["meta.csv", "Our patients.CSV"])
def test_a_table_saved_by_a_spreadsheet_is_read(table, name, tmp_path):
    assert patients_in(tmp_path, table, name) == PATIENTS


def test_accents_in_another_encoding_matter_only_in_a_cases_name(tmp_path):
    assert patients_in(tmp_path, "id;sex;site\n007;f;Köln\n".encode("cp1252"))[0] == Patient("F")
    with pytest.raises(InputError, match=r"line 2.*CSV UTF-8"):
        patients_in(tmp_path, "id;sex\nJürgen;m\n".encode("cp1252"))


@pytest.mark.parametrize(
    ("tables", "cause"),
    [
        ({"meta.csv": "id,height,weight\na,1,75,80"}, "line 2 has more cells"),
        ({"meta.csv": "id,sex\n,f"}, "no case's name"),
        ({"meta.csv": "id,height\na,tall"}, "line 2: The height is 'tall'"),
        ({"meta.csv": "id,sex,gender\na,f,m"}, "sex and gender state the same"),
        ({"meta.csv": "id,sex\na,f".encode("utf-16")}, "CSV UTF-8"),
        ({"old.csv": "id,sex\na,f", "new.csv": "id,sex\na,m"}, "several tables of patients"),
    ],
)
def test_an_ambiguous_table_is_refused_before_any_case_is_read(tables, cause, tmp_path, capsys):
    cases = write(tmp_path / "cases", {"a.nii": "", **tables})
    assert main(["cohort", str(cases), "--study", str(tmp_path / "study")]) == 2
    assert cause in capsys.readouterr().err


def test_a_case_without_a_row_is_reported_as_such(tmp_path):
    found = find_cases(write(tmp_path, {"a.nii": "", "b.nii": "", "meta.csv": "id,sex\na,f\nbb,m"}))
    assert "no row for this case" in Patient().completed_by(found["b"].stated).sources["sex"]


def test_the_table_overrules_a_cases_own_files_where_it_knows_and_says_how_it_was_read(tmp_path):
    own = json.dumps({"Gender": "M", "height": 160, "Weight (lb)": 154.32, "age": None})
    write(tmp_path, {"a/patient.json": own, "meta.csv": "case;sex;height;weight;age\na;female;1,75;0;"})
    writers.write_nifti(tmp_path / "a" / "liver.nii", scan.masks()["liver"])
    patient = Patient().completed_by(read_case(find_cases(tmp_path)["a"]).stated)
    assert patient == Patient("F", 175, 70)
    assert patient.sources["height_cm"] == "meta.csv: '1,75', read as 175 cm"
    assert patient.sources["age_years"] == "meta.csv: '', read as unknown"
