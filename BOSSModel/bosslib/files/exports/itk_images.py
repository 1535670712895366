"""NRRD and MetaImage files."""

from collections.abc import Mapping
from pathlib import Path

import SimpleITK

from bosslib.geometry.transforms import FLIP_RAS_LPS
from bosslib.geometry.volume import Volume


def write_with_itk(path: Path, volume: Volume, fields: Mapping[str, str] | None = None, compress: bool = True) -> None:
    image = SimpleITK.GetImageFromArray(volume.voxels)
    ijk_to_lps, spacing = FLIP_RAS_LPS @ volume.grid.ijk_to_ras, volume.grid.spacing[::-1]
    image.SetSpacing(spacing.tolist())
    image.SetOrigin(ijk_to_lps[:3, 3].tolist())
    image.SetDirection((ijk_to_lps[:3, :3] / spacing).ravel().tolist())
    for key, text in (fields or {}).items():
        image.SetMetaData(key, text)
    try:
        SimpleITK.WriteImage(image, str(path), compress)
    except RuntimeError as error:
        raise OSError(f"{path.name} could not be written") from error
