"""torch, through Slicer's PyTorch extension, which picks the build that suits the computer."""

from importlib import invalidate_caches

import slicer
import slicer.util

from bosslib.estimation.methods import has_torch


def offer_torch() -> bool:
    """Whether torch is there now. Nothing is installed unless the user agrees."""
    if has_torch():
        return True
    try:
        import PyTorchUtils
    except ImportError:
        question = "The network needs torch, which comes through Slicer's PyTorch extension. Get that extension?"
        if slicer.util.confirmYesNoDisplay(question, "BOSS"):
            slicer.app.extensionsManagerModel().installExtensionFromServer("PyTorch")  # it offers a restart
        return False
    PyTorchUtils.PyTorchUtilsLogic().installTorch(askConfirmation=True, torchVersionRequirement=">=2.2")
    invalidate_caches()
    return has_torch()
