"""From the articulated fit to a body that lies on the scan's surfaces, and goes on plausibly where they end."""

from dataclasses import replace

from bosslib.anatomy.structures import STRUCTURES
from bosslib.geometry.arrays import Bools, Floats
from bosslib.model.body_model import BodyModel
from bosslib.progress import Progress, silent, span
from bosslib.registration.articulated import ArticulatedFit
from bosslib.registration.articulation import place_all
from bosslib.registration.continuation import with_skin_continued
from bosslib.registration.detail import fit_detail
from bosslib.registration.gauss_newton import Freedom
from bosslib.registration.patches import fit_patches


def fit_free_form(model: BodyModel, fit: ArticulatedFit, progress: Progress = silent) -> tuple[Floats, Bools]:
    """The (V, 3) vertices, and (V,) which of them got to the scan. The fit goes on to the local modes first.

    They have learned how a cut organ goes on, which smoothness alone cannot tell. The joints stay as they are:
    to follow an organ more closely, they would contort all that is out of view.
    """
    progress(0.0, "Fitting the shape")
    fit.add_local_modes(_with_soft_modes(model, fit))
    fit.refine(Freedom.BUILD, (6, 4, 3))
    vertices = fit_patches(fit.targets, place_all(fit.model, fit.articulation).points, span(progress, 0.2, 0.7))
    progress(0.7, "Fitting the detail")
    vertices, arrived = fit_detail(fit.targets, vertices)
    return with_skin_continued(fit.targets, vertices), arrived


def _with_soft_modes(model: BodyModel, fit: ArticulatedFit) -> BodyModel:
    """With the local modes of the skin and organs that the scan shows. Those of bones cost time and add nothing."""
    local = tuple(
        own if STRUCTURES[name].layer != "bone" and region >= 0 else replace(own, modes=own.modes[:0])
        for name, own, region in zip(
            model.template.names, model.space.local, fit.targets.region_of_structure, strict=True
        )
    )
    return replace(model, space=replace(model.space, local=local))
