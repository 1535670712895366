"""Moved to `files.itk_images`."""

from bosslib.files.itk_images import write_with_itk

__all__ = ["write_with_itk"]
