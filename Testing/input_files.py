"""The small scan in every form that users have. Each of `FORMS` fills an empty folder, and returns its `CaseFiles`."""

import json

import nibabel
import numpy as np
import pydicom
import SimpleITK

from bosslib.files.cases import CaseFiles
from bosslib.geometry.volume import Grid, Volume
from other_writers import (
    terminology,
    write_dicom_ct,
    write_dicom_seg,
    write_meshes,
    write_nifti,
    write_rtstruct,
    write_seg_nrrd,
    write_with_itk,
)
from small_scan import GRID, NAMES, ORGANS, UNEVEN_GRID, UNEVEN_SLICES, ct, ellipses, label_map, masks, restored, tilted

FORMS = {}


def form(function):
    FORMS[function.__name__] = function
    return function


def _numbered(path):
    return CaseFiles(path, labels="total")


def _retyped(folder, change_voxels, **options):
    return _numbered(write_nifti(folder / "a.nii.gz", Volume(change_voxels(label_map().voxels), GRID), **options))


def _with_table(folder, table, text):
    (folder / table).write_text(text, encoding="utf-8")
    return CaseFiles(write_nifti(folder / "scan 1.5mm.nii.gz", label_map()))


def _rows(template):
    return "".join(template.format(value=value, name=name) for value, name in NAMES.items())


@form
def clean(folder):
    return _numbered(write_nifti(folder / "a.nii.gz", label_map()))


@form
def axes_in_another_order(folder):
    return _numbered(write_nifti(folder / "Jürgen's scan.NII", restored(label_map())))


@form
def qform_only(folder):
    def change(image):
        image.set_qform(image.affine, 1)
        image.set_sform(None, 0)

    return _numbered(write_nifti(folder / "a.nii.gz", restored(label_map(), signs=(1, 1, -1)), change=change))


@form
def sheared_sform(folder):
    return _numbered(write_nifti(folder / "a.nii.gz", label_map(tilted())))


@form
def nearly_orthonormal_sform(folder):
    return _numbered(write_nifti(folder / "a.nii.gz", Volume(label_map().voxels, tilted(degrees=0.02))))


@form
def nifti_2_big_endian(folder):
    header = nibabel.Nifti2Header(endianness=">")
    header.set_data_dtype(np.int16)
    return _retyped(folder, np.int16, kind=nibabel.Nifti2Image, header=header)


@form
def unit_declared_as_metres(folder):
    volume = Volume(label_map().voxels, Grid(GRID.shape, np.diag([1e-3, 1e-3, 1e-3, 1]) @ GRID.index_to_ras))
    return _numbered(write_nifti(folder / "a.nii", volume, change=lambda image: image.header.set_xyzt_units("meter")))


@form
def floats_with_nan_around(folder):
    return _retyped(folder, lambda voxels: np.where(voxels, voxels - 1e-4, np.nan))


@form
def scaled_integers(folder):
    return _retyped(folder, np.float32, dtype=np.int8)


@form
def fourth_axis_of_length_1(folder):
    return _retyped(folder, lambda voxels: voxels[None])


@form
def nrrd(folder):
    return _numbered(write_with_itk(folder / "a.nrrd", restored(label_map())))


@form
def nrrd_with_fourth_axis_of_length_1(folder):
    path = write_with_itk(folder / "a.nrrd", label_map())
    SimpleITK.WriteImage(SimpleITK.JoinSeries(SimpleITK.ReadImage(path)), path)
    return _numbered(path)


@form
def sheared_nrrd_with_detached_header(folder):
    return _numbered(write_with_itk(folder / "a.nhdr", label_map(tilted())))


@form
def metaimage(folder):
    return _numbered(write_with_itk(folder / "a.mha", restored(label_map())))


@form
def metaimage_with_raw_file(folder):
    return _numbered(write_with_itk(folder / "a.mhd", Volume(np.float64(label_map().voxels), GRID), compress=False))


@form
def names_in_totalsegmentator_header(folder):
    def change(image):
        labels = _rows('<Label Key="{value}" Red="1" Green="0" Blue="0" Alpha="1"><![CDATA[{name}]]></Label>\n')
        for text in (
            "The input's own extension",
            f"<CaretExtension><LabelTable>{labels}</LabelTable></CaretExtension>",
        ):
            image.header.extensions.append(nibabel.nifti1.Nifti1Extension(0, text.encode()))

    (folder / "a.json").write_text('{"Modality": "CT", "SeriesNumber": 2}')
    return CaseFiles(write_nifti(folder / "a.nii.gz", label_map(), change=change))


@form
def names_in_json(folder):
    return _with_table(folder, "scan 1.5mm.json", "\ufeff" + json.dumps(NAMES))


@form
def names_in_nnunet_dataset(folder):
    labels = {"background": 0, "organs": [3, 5], **{name: value for value, name in NAMES.items()}}
    return _with_table(folder, "dataset.json", json.dumps({"labels": labels, "numTraining": 5}))


@form
def names_in_slicer_colour_table(folder):
    rows = _rows("{value} {name} 1 2 3 255\n")
    return _with_table(folder, "scan 1.5mm_ColorTable.ctbl", f"# Color table\n0 Background 0 0 0 0\n{rows}")


@form
def codes_in_slicer_csv_colour_table(folder):
    rows = "".join(f'{value},"Segment_{value}",9,{code},{side}\n' for value, *_, code, side in ORGANS.values())
    return _with_table(folder, "labels.csv", f"LabelValue,Name,Color_R,Type_CodeValue,TypeModifier_CodeValue\n{rows}")


@form
def names_in_itk_snap_table(folder):
    return _with_table(folder, "labels.txt", "# IDX -R- -G-\n" + _rows('  {value} 255 0 0  1 1 1  "{name}"\n'))


@form
def names_in_spreadsheet(folder):
    return _with_table(folder, "labels.csv", "Our labels;\r\n;\r\nName;Value\r\n" + _rows("{name};{value},0\r\n;\r\n"))


@form
def names_in_csv_without_header(folder):
    return _with_table(folder, "labels.csv", _rows("{value},{name}\n"))


@form
def moose_folder(folder):
    for model, names in {"organs": list(ORGANS)[:3], "lungs": list(ORGANS)[2:3], "vertebrae": list(ORGANS)[3:]}.items():
        voxels = sum(value * masks()[name].voxels for value, name in enumerate(names, 1))
        write_nifti(folder / f"clin_CT_{model}_segmentation_CT_7.nii.gz", Volume(voxels, GRID))
        table = {n: {"name": name.replace("vertebrae", "vertebra"), "SNOMED": {}} for n, name in enumerate(names, 1)}
        (folder / f"clin_CT_{model}_organ_indices.json").write_text(json.dumps({"organ_indices": table}))
    return CaseFiles(folder)


@form
def masks_of_every_kind(folder):
    """0 and 255, probabilities, an empty one, an unknown one, other spellings, and what lies about in folders."""
    kidney, liver, lung, vertebra = masks().values()
    write_nifti(folder / "Left Kidney.nii.gz", Volume(kidney.voxels * 255, GRID))
    write_nifti(folder / "LIVER.nii", Volume(np.float32(liver.voxels * 0.8 + 0.1), GRID))
    write_with_itk(folder / "lung_lower_lobe_L.nrrd", lung)
    write_with_itk(folder / "L1 vertebra.mha", vertebra)
    write_nifti(folder / "bladder.nii.gz", Volume(0 * liver.voxels, GRID))
    write_nifti(folder / "tumour.nii.gz", kidney)
    for stray in ("._LIVER.nii", "statistics.json", "preview.png"):
        (folder / stray).write_text("{}")
    return CaseFiles(folder)


@form
def masks_on_different_grids(folder):
    finer = GRID.part(np.array([4, 2, 2]), (56, 62, 85), np.full(3, 0.8))
    for name, mask in zip(ORGANS, (restored(masks()["kidney_left"]), *list(masks().values())[1:]), strict=True):
        write_nifti(folder / f"case7_{name}_mask.nii.gz", masks(finer)[name] if name == "liver" else mask)
    return CaseFiles(folder)


@form
def masks_cropped_to_their_boxes(folder):
    for name, mask in masks().items():
        box = mask.cropped()
        write_nifti(folder / f"{name}.nii.gz", Volume(np.uint8(box.voxels), box.grid))
    return CaseFiles(folder)


@form
def seg_nrrd_with_layers_that_reuse_a_value(folder):
    kidney, liver, lung, vertebra = (mask.voxels for mask in masks().values())
    layers = [Volume(voxels, GRID) for voxels in (kidney + 2 * liver, lung + 2 * vertebra, liver)]
    segments = [
        {"ID": f"Segment_{n}", "Name": f"Segment_{n}", "Layer": n // 2, "LabelValue": n % 2 + 1, "Tags": terminology(x)}
        for n, x in enumerate(ORGANS)
    ]
    segments.append({"ID": "Segment_9", "Name": "tumour", "Layer": 2, "LabelValue": 1})
    return CaseFiles(write_seg_nrrd(folder / "a.seg.nrrd", layers, segments, GRID))


@form
def seg_nrrd_without_layers_or_values(folder):
    segments = [{"ID": f"Segment_{n}", "Name": name} for n, name in enumerate(ORGANS)]
    return CaseFiles(write_seg_nrrd(folder / "a.seg.nrrd", list(masks().values()), segments))


@form
def seg_nrrd_cropped_with_only_ids_and_values(folder):
    box = label_map().cropped().grid
    segments = [{"ID": name, "LabelValue": value} for value, name in NAMES.items()]
    return CaseFiles(write_seg_nrrd(folder / "a.seg.nrrd", [label_map(box)], segments))


def _dicom_seg(folder, grid=GRID, slices=None, **options):
    images = write_dicom_ct(folder / "ct", ct(grid), slices=slices)
    return write_dicom_seg(folder / "seg.dcm", images, label_map(grid).voxels[slices or slice(None)], **options)


@form
def dicom_seg(folder):
    return CaseFiles(_dicom_seg(folder))


@form
def dicom_seg_of_fractions(folder):
    return CaseFiles(_dicom_seg(folder, kind="FRACTIONAL", transfer_syntax_uid=pydicom.uid.RLELossless))


@form
def dicom_seg_label_map(folder):
    return CaseFiles(_dicom_seg(folder, kind="LABELMAP"))


@form
def dicom_seg_with_gantry_tilt(folder):
    return CaseFiles(_dicom_seg(folder, tilted()), folder / "ct")


@form
def dicom_seg_with_uneven_slices(folder):
    return CaseFiles(_dicom_seg(folder, UNEVEN_GRID, UNEVEN_SLICES))


@form
def dicom_seg_files_among_several_series(folder):
    images = write_dicom_ct(folder / "study" / "venous", ct())
    write_dicom_ct(folder / "study" / "arterial", ct(), series=3)
    for name in ORGANS:
        write_dicom_seg(folder / "study" / f"{name}.dcm", images, label_map().voxels, names=[name])
    return CaseFiles(folder)


@form
def rtstruct(folder):
    return CaseFiles(write_rtstruct(folder / "rs.dcm", ellipses() | {"Spleen": []}))


@form
def rtstruct_in_the_folder_of_its_ct(folder):
    write_dicom_ct(folder, ct())
    write_rtstruct(folder / "RS", ellipses())
    return CaseFiles(folder)


def _mesh_form(pattern, **options):
    return lambda folder: CaseFiles(write_meshes(folder, pattern, **options))


FORMS |= {
    f"{suffix}_in_{frame}": _mesh_form(f"Segmentation_{{}}.{suffix}", frame=frame, binary=frame == "RAS")
    for suffix in ("stl", "ply", "obj", "vtk", "vtp")
    for frame in ("LPS", "RAS")
}
