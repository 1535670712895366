"""A synthetic CT: one number for each tissue, without noise."""

from pathlib import Path

from bosslib.files.images import is_nifti, write_nifti
from bosslib.phantoms.phantom import Phantom


def write(path: Path, phantom: Phantom) -> None:
    if is_nifti(path):
        write_nifti(path, phantom.hounsfield)
    else:
        from bosslib.files.exports.itk_images import write_with_itk  # slow to import

        write_with_itk(path, phantom.hounsfield)
