"""Surface models from a case: islands and cavities dropped, steps smoothed, cut faces marked."""

import numpy as np

from bosslib.anatomy.findings import Finding
from bosslib.anatomy.labels import REGIONS
from bosslib.errors import InputError
from bosslib.geometry.mesh import Mesh
from bosslib.geometry.volume import Grid, Volume
from bosslib.parallel import meanwhile, thread_map
from bosslib.progress import Progress, silent
from bosslib.surfaces.cleaning import Cleaned, cleaned
from bosslib.surfaces.ct_agreement import agreement
from bosslib.surfaces.field_of_view import FieldOfView
from bosslib.surfaces.intestines import ENVELOPE_SPACING_MM
from bosslib.surfaces.pockets import sealed_body_in_ct
from bosslib.surfaces.regions import Regions
from bosslib.surfaces.scan import Scan, Surface
from bosslib.surfaces.scan_limits import flat_ends, within_ct_circle, within_inscribed_circle
from bosslib.surfaces.segmentation import Case, Segmentation

NOTABLE_ISLAND_ML = 0.5
LEAST_AGREEMENT = 0.45  # the share of the surfaces that lies on the expected tissue of the CT


def extract_surfaces(case: Case, progress: Progress = silent) -> Scan:
    progress(0.0, "Making surfaces")
    bearing = case.segmentation.bearing
    regions, ct = Regions(case.segmentation), case.ct and case.ct.axial(bearing)
    if ct and regions.labels and not _overlaps(ct.grid, case.segmentation):
        raise InputError(f"{case.name} does not overlap the CT. Give the CT that it was segmented from.")
    shapes = regions.shapes() if regions.labels.keys() & REGIONS.keys() else {}
    skin_from_ct = bool(shapes and ct and ("skin" not in shapes or regions.is_partial("skin")))

    def make(name: str) -> Cleaned | None:
        shape = sealed_body_in_ct(ct, case.segmentation) if ct and skin_from_ct and name == "skin" else shapes[name]
        return cleaned(name, shape) if shape else None

    largest_first = sorted(shapes, key=lambda name: -getattr(shapes[name], "voxels", np.empty(0)).size)
    names = list(dict.fromkeys(["skin"] * skin_from_ct + largest_first))
    names = [name for name in names if not (name == "bowel" and regions.has_loops)]
    with meanwhile(lambda: regions.gut(shapes)) as gut:
        found = dict(zip(names, thread_map(make, names), strict=True))
    shapes |= gut.result()
    found |= {name: make(name) for name in gut.result()}
    made = {name: each for name, each in sorted(found.items()) if each}
    if not made.keys() & shapes.keys():
        labels = ", ".join(case.segmentation.labels[:8]) or "none: it is empty"
        raise InputError(
            f"{case.name} has no structure that BOSS knows. Its labels are {labels}. "
            "Name them as TotalSegmentator does, such as liver or vertebrae_L1."
        )

    meshes = {name: each.mesh for name, each in made.items()}
    grid = case.segmentation.grid.axial(bearing) if case.segmentation.grid and case.segmentation.masks else None
    view = _view(grid, ct, {name: mesh for name, mesh in meshes.items() if name in shapes and name != "bowel"})
    views = dict.fromkeys(made, view)
    if ct and skin_from_ct and "skin" in made:
        views["skin"] = _view(ct.grid, ct, {"skin": meshes["skin"]})
    if "bowel" in made:  # its coarse mask is rounded off well before the scan's end
        views["bowel"] = view.behind(view.planes - [0, 0, 0, 1.5 * ENVELOPE_SPACING_MM])

    for name, parts in regions.labels.items():
        if name in made and not (name == "skin" and skin_from_ct):
            views[name] = _within_own_grids(views[name], case.segmentation, parts)

    surfaces, findings = {}, list(case.segmentation.findings)
    if (
        ct
        and (share := agreement({x: meshes[x] for x in meshes if x != "skin"}, ct, only_within=True)) < LEAST_AGREEMENT
    ):
        message = (
            f"Only {share:.0%} of the surfaces lie on the tissue that they should in the CT. "
            "Check that it is the CT that was segmented, and that both are placed alike."
        )
        findings.append(Finding("ct_mismatch", (), message, (1 - share) / (1 - LEAST_AGREEMENT)))
    for name, each in made.items():
        partial = bool(np.any(each.rim)) or (regions.is_partial(name) and not (name == "skin" and skin_from_ct))
        cut = views[name].cuts(each.mesh.points) | each.rim
        surfaces[name] = Surface(each.mesh, cut, views[name], REGIONS.get(name, ()), partial, each.islands)
        # A piece near the edge may join the rest beyond it.
        stray_ml = each.islands[view.depth(each.islands[:, :3]) > 20, 3].sum()
        if stray_ml >= NOTABLE_ISLAND_ML and name not in ("bowel", "skin"):
            message = f"{stray_ml:.1f} ml of {name} lay in small islands, which were left out."
            findings.append(Finding("stray_islands", REGIONS.get(name, (name,)), message, stray_ml / NOTABLE_ISLAND_ML))
    return Scan(surfaces, view, regions.sought, regions.unused_labels, tuple(findings), case.landmarks)


def _overlaps(grid: Grid, segmentation: Segmentation) -> bool:
    places = [mask.grid.index_to_ras[:3] @ [*np.divide(mask.grid.shape, 2), 1] for mask in segmentation.masks.values()]
    places += [mesh.points.mean(axis=0) for mesh in segmentation.meshes.values()]
    return bool((FieldOfView.of_grid(grid).depth(np.array(places)) > -5).any())


def _within_own_grids(view: FieldOfView, segmentation: Segmentation, labels: list[str]) -> FieldOfView:
    """Masks that came on a smaller grid than the others are cut where that ends."""
    extents = [segmentation.extents.get(label) for label in labels]
    if not segmentation.grid or not extents[0] or not all(extent and extent.same_as(extents[0]) for extent in extents):
        return view
    own = Grid(extents[0].shape, segmentation.grid.index_to_ras @ extents[0].index_to_ras)
    return view.behind(FieldOfView.of_grid(own).planes)


def _view(grid: Grid | None, ct: Volume | None, meshes: dict[str, Mesh]) -> FieldOfView:
    view = FieldOfView.of_grid(grid) if grid else FieldOfView.without_grid()
    if meshes:
        # A back on a flat table is no cut face, so the skin is asked only about the two ends.
        axes = (0,) if "skin" in meshes else (0, 1, 2)
        view = view.behind(flat_ends(view, meshes, grid.spacing if grid else np.zeros(3), axes))
    if grid:
        view = within_inscribed_circle(within_ct_circle(view, ct) if ct else view, grid, list(meshes.values()))
    return view
