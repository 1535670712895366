"""Files as other programs write them. Nothing here goes through BOSS's own writers."""

import gzip
from importlib import import_module

import nibabel
import numpy as np
import pydicom
import SimpleITK
from pydicom.uid import generate_uid
from vtkmodules.vtkCommonCore import vtkStringArray

from bosslib.geometry.polydata import to_polydata
from bosslib.geometry.rasters import contour
from bosslib.geometry.transforms import FLIP_RAS_LPS
from small_scan import (
    ORGANS,
    masks,
)

IDENTITY = {"PatientName": "Doe^Jane", "PatientID": "ID4711", "PatientBirthDate": "19700203", "StudyDate": "20240506"}
STUDY_UID, FRAME_UID = "2.25.1", "2.25.2"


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
