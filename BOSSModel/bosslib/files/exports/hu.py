"""A synthetic CT: one number for each tissue, without noise."""

from pathlib import Path

from bosslib.files.images import is_nifti, write_nifti
from bosslib.files.itk_images import write_with_itk
from bosslib.phantoms.phantom import Phantom


def write(path: Path, phantom: Phantom) -> None:
    (write_nifti if is_nifti(path) else write_with_itk)(path, phantom.hounsfield)
