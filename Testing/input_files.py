"""One small synthetic scan, written in every form that users have. Nothing here goes through BOSS's own writers.

Each function in `FORMS` takes an empty folder and returns the `CaseFiles` to read. Volumes are indexed [k, j, i].
"""

import gzip
import json
from importlib import import_module

import nibabel
import numpy as np
import pydicom
import SimpleITK
from pydicom.uid import generate_uid
from vtkmodules.vtkCommonCore import vtkStringArray

from bosslib.files.cases import CaseFiles
from bosslib.geometry.polydata import to_polydata
from bosslib.geometry.rasters import contour
from bosslib.geometry.transforms import FLIP_RAS_LPS, affine, transformed
from bosslib.geometry.volume import Grid, Volume

ORGANS = {  # ellipsoids: TotalSegmentator's value, RAS centre and radii in mm, HU, SNOMED code and side
    "kidney_left": (3, (-62, -30, -70), (28, 25, 52), 40, "64033007", "7771000"),
    "liver": (5, (55, 18, -15), (68, 58, 66), 60, "10200004", ""),
    "lung_lower_lobe_left": (11, (-68, -8, 62), (46, 58, 62), -800, "90572001", "7771000"),
    "vertebrae_L1": (31, (0, -52, -60), (25, 27, 19), 400, "66794005", ""),
}
NAMES = {value: name for name, (value, *_) in ORGANS.items()}
GRID = Grid.from_ijk((57, 55, 73), affine(np.diag([-4.2, -3.8, 5.0]), np.array([151.0, 103, -141])))
IDENTITY = {"PatientName": "Doe^Jane", "PatientID": "ID4711", "PatientBirthDate": "19700203", "StudyDate": "20240506"}
STUDY_UID, FRAME_UID = "2.25.1", "2.25.2"


def labels_at(points):
    labels = np.zeros(points.shape[:-1], np.uint8)
    for value, centre, radii, *_ in ORGANS.values():
        labels[np.linalg.norm((points - centre) / radii, axis=-1) < 1] = value
    return labels


def ct_at(points):
    ct = np.where(np.linalg.norm(points[..., :2] / (140, 94), axis=-1) < 1, -90, -1000).astype(np.int16)
    labels = labels_at(points)
    for value, _, _, hounsfield, *_ in ORGANS.values():
        ct[labels == value] = hounsfield
    return ct + np.random.default_rng(0).integers(-9, 10, ct.shape, np.int16)


def places(grid):
    return transformed(np.moveaxis(np.indices(grid.shape), 0, -1), grid.index_to_ras)


def label_map(grid=GRID):
    return Volume(labels_at(places(grid)), grid)


def ct(grid=GRID):
    return Volume(ct_at(places(grid)), grid)


def masks(grid=GRID):
    labels = label_map(grid).voxels
    return {name: Volume((labels == value).astype(np.uint8), grid) for value, name in NAMES.items()}


def restored(volume, order=(2, 0, 1), signs=(-1, 1, -1)):
    """The same voxels in the same places, with their axes in another order and direction."""
    voxels = volume.voxels.transpose(order)[:: signs[0], :: signs[1], :: signs[2]]
    turned = Grid(voxels.shape, volume.grid.index_to_ras[:, [*order, 3]])
    corner = np.where(np.less(signs, 0), np.subtract(voxels.shape, 1), 0)
    return Volume(voxels, turned.part(corner, voxels.shape, np.array(signs)))


def tilted(grid=GRID, degrees=15):
    """As under a tilted gantry: the slices lean, and the table moves straight on."""
    matrix, angle = grid.index_to_ras.copy(), np.radians(degrees)
    matrix[1:3, 1] = matrix[1, 1] * np.array([np.cos(angle), np.sin(angle)])
    matrix[2, 3] -= matrix[2, 1] * grid.shape[1] / 2
    return Grid(grid.shape, matrix)


def write_nifti(path, volume, kind=nibabel.Nifti1Image, change=None, **options):
    image = kind(volume.voxels.T, volume.grid.ijk_to_ras, **options)
    if change:
        change(image)
    image.to_filename(path)
    return path


def write_with_itk(path, volume, compress=True):
    image, to_lps = SimpleITK.GetImageFromArray(volume.voxels), FLIP_RAS_LPS @ volume.grid.ijk_to_ras
    image.SetSpacing(volume.grid.spacing[::-1].tolist())
    image.SetDirection((to_lps[:3, :3] / volume.grid.spacing[::-1]).ravel().tolist())
    image.SetOrigin(to_lps[:3, 3].tolist())
    SimpleITK.WriteImage(image, str(path), compress)
    return path


def write_seg_nrrd(path, layers, segments, reference=None):
    """`layers` are volumes on one grid, and each segment is a dict of its fields."""
    voxels, to_lps = np.stack([layer.voxels for layer in layers], -1), FLIP_RAS_LPS @ layers[0].grid.ijk_to_ras
    vectors = [f"({','.join(map(str, column))})" for column in to_lps[:3].T.tolist()]
    several = len(layers) > 1
    lines = [
        "NRRD0004",
        "type: unsigned char",
        f"dimension: {3 + several}",
        "space: left-posterior-superior",
        f"sizes: {' '.join(map(str, voxels.shape[::-1][not several :]))}",
        f"space directions: {'none ' * several}{' '.join(vectors[:3])}",
        f"kinds: {'list ' * several}domain domain domain",
        "encoding: gzip",
        f"space origin: {vectors[3]}",
        *(f"Segment{n}_{key}:={text}" for n, fields in enumerate(segments) for key, text in fields.items()),
    ]
    if reference:
        numbers = [*reference.ijk_to_ras.ravel().tolist(), *(end for n in reference.shape[::-1] for end in (0, n - 1))]
        geometry = "".join(f"{number};" for number in numbers)
        lines.append(f"Segmentation_ConversionParameters:=Reference image geometry|{geometry}|Its geometry.&")
    path.write_bytes("\n".join([*lines, "", ""]).encode() + gzip.compress(voxels.tobytes()))
    return path


def terminology(name):
    code, side = ORGANS[name][4:]
    modifier = f"SCT^{side}^Side" if side else "^^"
    return f"Status:done|TerminologyEntry:List~SCT^123037004^Structure~SCT^{code}^Type~{modifier}~Regions~^^~^^|"


def dataset(**attributes):
    made = pydicom.Dataset()
    made.update(attributes)
    return made


def _instance(kind, modality, series, **attributes):
    made = dataset(**IDENTITY, PatientSex="F", PatientSize=1.68, PatientWeight=61, StudyInstanceUID=STUDY_UID)
    made.update({"StudyTime": "", "StudyID": "", "AccessionNumber": "", "FrameOfReferenceUID": FRAME_UID})
    made.update({"SOPClassUID": kind, "SOPInstanceUID": generate_uid(), "Modality": modality, "SeriesNumber": series})
    made.update({"SeriesInstanceUID": f"2.25.3.{series}", **attributes})
    made.file_meta = pydicom.dataset.FileMetaDataset()
    made.file_meta.TransferSyntaxUID = pydicom.uid.ExplicitVRLittleEndian
    return made


def _decimals(values):
    return [f"{value:.6f}" for value in np.ravel(values)]


def write_dicom_ct(folder, volume, series=2, slices=None, **attributes):
    """The files' names and numbers are in no order. Returns the data sets in the order of the slices."""
    folder.mkdir(parents=True, exist_ok=True)
    to_lps, spacing, made = FLIP_RAS_LPS @ volume.grid.index_to_ras, volume.grid.spacing, []
    for index in range(len(volume.voxels)) if slices is None else slices:
        one = _instance(pydicom.uid.CTImageStorage, "CT", series, ImageType=["ORIGINAL", "PRIMARY", "AXIAL"])
        one.set_pixel_data((volume.voxels[index] + 1024).astype(np.uint16), "MONOCHROME2", 12)
        one.ImagePositionPatient = _decimals(to_lps[:3] @ [index, 0, 0, 1])
        one.ImageOrientationPatient = _decimals((to_lps[:3, :3] / spacing).T[[2, 1]])
        one.PixelSpacing, one.SliceThickness = _decimals(spacing[1:]), f"{spacing[0]:.3f}"
        one.update({"RescaleSlope": 1, "RescaleIntercept": -1024, "InstanceNumber": index * 37 % 401, **attributes})
        one.save_as(folder / f"IM{series}_{one.InstanceNumber}", enforce_file_format=True)
        made.append(one)
    return made


def write_dicom_seg(path, images, voxels, kind="BINARY", names=ORGANS, **options):
    """Of a label map's (slices, rows, columns) voxels, on the data sets of `write_dicom_ct`. Only codes name them."""
    import highdicom
    from pydicom.sr.coding import Code

    descriptions = []
    for number, name in enumerate(names, 1):
        code, side = ORGANS[name][4:]
        category = Code("123037004", "SCT", "Anatomical Structure")
        description = highdicom.seg.SegmentDescription(
            number, f"S {number}x", category, Code(code, "SCT", "T"), "MANUAL"
        )
        if side:
            modifier = dataset(CodeValue=side, CodingSchemeDesignator="SCT", CodeMeaning="Side")
            description.SegmentedPropertyTypeCodeSequence[0].SegmentedPropertyTypeModifierCodeSequence = [modifier]
        descriptions.append(description)
    pixels = np.stack([voxels == ORGANS[name][0] for name in names], -1)
    identity = generate_uid(), 90, generate_uid(), 1, "BOSS", "tests", "1", "1"
    highdicom.seg.Segmentation(images, pixels, kind, descriptions, *identity, **options).save_as(path)
    return path


def write_rtstruct(path, contours, series=2):
    """`contours` holds a list of (n, 3) RAS outlines for each name."""
    made = _instance(pydicom.uid.RTStructureSetStorage, "RTSTRUCT", 91)
    made.file_meta.TransferSyntaxUID = pydicom.uid.ImplicitVRLittleEndian
    study = dataset(RTReferencedSeriesSequence=[dataset(SeriesInstanceUID=f"2.25.3.{series}")])
    made.ReferencedFrameOfReferenceSequence = [
        dataset(FrameOfReferenceUID=FRAME_UID, RTReferencedStudySequence=[study])
    ]
    made.StructureSetROISequence = [dataset(ROINumber=n, ROIName=name) for n, name in enumerate(contours, 1)]
    made.ROIContourSequence = [dataset(ReferencedROINumber=n) for n in range(1, len(contours) + 1)]
    for roi, outlines in zip(made.ROIContourSequence, contours.values(), strict=True):
        roi.ContourSequence = [
            dataset(
                ContourGeometricType="CLOSED_PLANAR",
                NumberOfContourPoints=len(x),
                ContourData=_decimals(x * [-1, -1, 1]),
            )
            for x in outlines
        ]
    made.save_as(path, enforce_file_format=True)
    return path


def ellipses(step=1):
    """The organs' exact outlines, in every so many of the slices."""
    turns = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    circle, heights = np.column_stack([np.cos(turns), np.sin(turns)]), places(GRID)[::step, 0, 0, 2]
    return {
        name: [
            np.column_stack([centre[:2] + circle * radii[:2] * np.sqrt(1 - share**2), np.full(len(circle), height)])
            for height in heights
            if abs(share := (height - centre[2]) / radii[2]) < 1
        ]
        for name, (_, centre, radii, *_) in ORGANS.items()
    }


def write_mesh(path, mesh, frame="LPS", tagged=True, binary=True):
    """As Slicer tags them."""
    module, name = {
        ".ply": ("vtkIOPLY", "vtkPLYWriter"),
        ".stl": ("vtkIOGeometry", "vtkSTLWriter"),
        ".obj": ("vtkIOGeometry", "vtkOBJWriter"),
        ".vtk": ("vtkIOLegacy", "vtkPolyDataWriter"),
        ".vtp": ("vtkIOXML", "vtkXMLPolyDataWriter"),
    }[path.suffix.lower()]
    writer, tag = getattr(import_module(f"vtkmodules.{module}"), name)(), f"3D Slicer output. SPACE={frame}" * tagged
    data = to_polydata(mesh if frame == "RAS" else mesh.transformed(FLIP_RAS_LPS))
    if hasattr(writer, "SetFileTypeToBinary"):
        (writer.SetFileTypeToBinary if binary else writer.SetFileTypeToASCII)()
        getattr(writer, "AddComment", getattr(writer, "SetHeader", None))(tag or "A mesh")
    elif tagged and path.suffix == ".vtp":
        space = vtkStringArray()
        space.SetName("SPACE")
        space.InsertNextValue(frame)
        data.GetFieldData().AddArray(space)
    writer.SetInputData(data)
    writer.SetFileName(str(path))
    writer.Write()
    if path.suffix == ".obj":
        path.write_text(f"# {tag}\n{path.read_text()}")
    return path


def write_meshes(folder, pattern, **options):
    for name, mask in masks().items():
        write_mesh(folder / pattern.format(name), contour(mask), **options)
    return folder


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


UNEVEN_GRID = GRID.part(np.zeros(3), (113, *GRID.shape[1:]), np.array([0.5, 1, 1]))
UNEVEN_SLICES = [*range(0, 40, 2), *range(40, 70), *range(70, 113, 2)]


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
