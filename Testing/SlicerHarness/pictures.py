"""Follows the tutorial on the synthetic scan, and writes its pictures and the sample data's thumbnail.

cd Testing && python -m SlicerHarness.pictures [ROOT]
"""

import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

from SlicerHarness.application import start
from SlicerHarness.user import ModuleWindow, choose, click_row, press, wait_until
from SlicerHarness.views import FrontView, SliceView

VIEW = 520, 840


def save(path, *pictures):
    """Side by side, in 256 colours to keep the repository small."""
    sheet = Image.new("RGB", (sum(each.width for each in pictures), max(each.height for each in pictures)), "#efefef")
    for number, each in enumerate(pictures):
        sheet.paste(each, (sum(before.width for before in pictures[:number]), 0))
    path.parent.mkdir(parents=True, exist_ok=True)
    sheet.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=4, dither=Image.Dither.NONE).save(path, optimize=True)


def main(root, scratch):
    dialogs, images = start().dialogs, root / "docs/images"
    front, coronal = FrontView(VIEW), SliceView(None, "Coronal", VIEW)

    def panel_of(window):
        window.save(scratch / "panel.png", VIEW[1])
        assert not dialogs, dialogs
        return Image.open(scratch / "panel.png").convert("RGB")

    window = ModuleWindow("BOSSRegistration")
    panel = window.panel
    press(panel, panel.example_button)
    segmentation = panel.source
    thumbnail = coronal.picture().crop((0, 160, 520, 680)).resize((160, 160), Image.Resampling.LANCZOS)
    save(root / "BOSSRegistration/Resources/Icons/BOSSSyntheticTorso.png", thumbnail)
    press(panel, panel.register_button)
    segmentation.SetDisplayVisibility(False)
    click_row(panel.errors, "liver")
    liver = coronal.logic.GetSliceOffset()
    coronal.reset()
    front.reset()
    coronal.logic.SetSliceOffset(liver - 50)
    registered = panel_of(window), coronal.picture(), front.picture()
    save(images / "register.png", *registered)
    coloured = []
    front.window.SetSize(755, 640)
    for name in ("Observed", "Distance"):
        choose(panel.colouring, name)
        coloured.append(front.picture())
    save(images / "colouring.png", *coloured)
    front.window.SetSize(*VIEW)

    window = ModuleWindow("BOSSModel")
    panel, bodies = window.panel, []
    panel.study.set("my-study")
    press(panel, panel.add_button)
    for _ in range(2):
        panel.explorer.random_button.click()
        wait_until(lambda: not panel.explorer.settling.active)
        bodies.append(front.picture())
    save(images / "model.png", panel_of(window), *bodies)

    window = ModuleWindow("BOSSEstimator")
    panel = window.panel
    panel.segmentation.set(segmentation)
    choose(panel.patient.fields["sex"], "Female")
    panel.patient.fields["height_cm"].widget.value, panel.patient.fields["weight_kg"].widget.value = 166, 68
    press(panel, panel.estimate_button)
    contours = coronal.picture()
    choose(panel.colouring, "Uncertainty")
    save(images / "estimate.png", panel_of(window), contours, front.picture())


if __name__ == "__main__":
    root = Path(sys.argv[1]).resolve() if sys.argv[1:] else Path(__file__).resolve().parents[2]
    with TemporaryDirectory() as folder, chdir(folder):
        main(root, Path(folder))
