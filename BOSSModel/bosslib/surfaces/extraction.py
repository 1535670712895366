"""Surface models from a case: parts merged, islands and cavities dropped, cut faces marked."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from bosslib.anatomy.findings import Finding
from bosslib.anatomy.labels import REGIONS, Meaning, meaning_of
from bosslib.errors import InputError
from bosslib.geometry.mesh import Mesh, joined
from bosslib.geometry.polydata import smoothed
from bosslib.geometry.rasters import contour, voxelised
from bosslib.geometry.volume import Grid, Volume, union
from bosslib.parallel import thread_map
from bosslib.progress import Progress, silent
from bosslib.surfaces.field_of_view import FieldOfView, view_of_masks, view_of_meshes, within_ct
from bosslib.surfaces.intestines import envelope, rectum_in
from bosslib.surfaces.scan import Scan, Surface
from bosslib.surfaces.segmentation import Case, Segmentation
from bosslib.surfaces.skin import body_in_ct, solid

ISLAND_SHARE = 0.03  # smaller pieces of a label are dropped
IN_PIECES = ("costal_cartilages", "hand", "foot")  # by nature, so only their smallest pieces are islands
NOTABLE_ISLAND_ML = 0.5
SMALLEST_ML = 0.1
MERGING_SPACING_MM = 1.5  # for structures whose parts come as meshes
NEEDED_PARTS = {"bowel": {"small_bowel", "colon"}, "sacrum": {""}}
"""Parts that say nothing of the whole unless these were segmented as well; "" is the structure's own name."""


def extract_surfaces(case: Case, progress: Progress = silent) -> Scan:
    segmentation = case.segmentation
    meanings = _usable_meanings((*segmentation.labels, *segmentation.empty))
    labels: dict[str, list[str]] = defaultdict(list)
    for label in segmentation.labels:
        if label in meanings:
            labels[meanings[label].region].append(label)

    progress(0.0, "Making surfaces")
    view = _view(segmentation, case.ct)
    masks, meshes = _merged(segmentation, labels, meanings)
    views = dict.fromkeys((*masks, *meshes), view)
    jobs: list[tuple[str, Volume | Mesh | None]] = [*masks.items(), *meshes.items()]
    jobs.sort(key=lambda job: -job[1].voxels.size if isinstance(job[1], Volume) else 0)
    if case.ct and not _has_whole_skin(labels, meanings):
        ct = case.ct.axial()
        views["skin"] = within_ct(FieldOfView.of_grid(ct.grid), ct)
        jobs = [("skin", None), *(job for job in jobs if job[0] != "skin")]

    def surface_of(job: tuple[str, Volume | Mesh | None]) -> tuple[Surface | None, float]:
        name, source = job
        source = source or body_in_ct(ct)
        in_pieces = len(REGIONS.get(name, ())) > 2 or name.startswith(IN_PIECES)
        return _surface(source, views[name], ISLAND_SHARE / (20 if in_pieces else 1)) if source else (None, 0.0)

    made = dict(zip((name for name, _ in jobs), thread_map(surface_of, jobs), strict=True))
    surfaces = {name: surface for name, (surface, _) in sorted(made.items()) if surface}
    if not surfaces.keys() & labels.keys() & REGIONS.keys():
        found = ", ".join(segmentation.labels[:8]) or "none: it is empty"
        raise InputError(
            f"{case.name} has no structure that BOSS knows. Its labels are {found}. "
            "Name them as TotalSegmentator does, such as liver or vertebrae_L1."
        )
    for name in surfaces.keys() & labels.keys():
        if (name, None) not in jobs and _lacks_parts(name, meanings.values()):
            surfaces[name] = replace(surfaces[name], partial=True)

    findings = [
        Finding("stray_islands", (name,), f"{stray_ml:.1f} ml of {name} lay in small islands, which were left out.")
        for name, (_, stray_ml) in sorted(made.items())
        if stray_ml >= NOTABLE_ISLAND_ML and name in labels and name not in ("bowel", "skin")
    ]
    sought = frozenset(name for meaning in meanings.values() for name in REGIONS.get(meaning.region, ()))
    unused = tuple(label for label in segmentation.labels if label not in meanings)
    return Scan(surfaces, view, sought, unused, tuple(findings))


def _usable_meanings(labels: Iterable[str]) -> dict[str, Meaning]:
    meanings = {label: meaning for label in labels if (meaning := meaning_of(label))}
    parts: dict[str, set[str]] = defaultdict(set)
    for meaning in meanings.values():
        parts[meaning.region].add(meaning.part)
    return {
        label: meaning
        for label, meaning in meanings.items()
        if "" in parts[meaning.region] or NEEDED_PARTS.get(meaning.region, set()) <= parts[meaning.region]
    }


def _lacks_parts(name: str, meanings: Iterable[Meaning]) -> bool:
    """Whether the segmenter knows only some parts of a structure: the trunk without the limbs, or one lobe."""
    parts = {meaning.part for meaning in meanings if meaning.region == name}
    return "" not in parts and len(parts) == 1


def _has_whole_skin(labels: Mapping[str, list[str]], meanings: Mapping[str, Meaning]) -> bool:
    return "skin" in labels and not _lacks_parts("skin", meanings.values())


def _view(segmentation: Segmentation, ct: Volume | None) -> FieldOfView:
    if segmentation.grid and segmentation.masks:
        grid = Volume(np.broadcast_to(False, segmentation.grid.shape), segmentation.grid).axial().grid
        view = view_of_masks(grid, [mask.axial() for mask in segmentation.masks.values()])
        return within_ct(view, ct.axial()) if ct else view
    return view_of_meshes(segmentation.meshes.values()) if segmentation.meshes else FieldOfView.everywhere()


def _merged(
    segmentation: Segmentation, labels: Mapping[str, list[str]], meanings: Mapping[str, Meaning]
) -> tuple[dict[str, Volume], dict[str, Mesh]]:
    """One mask or mesh for each region. Parts are merged as voxels, so that no wall is left between them."""
    voxels = {label: mask.axial() for label, mask in segmentation.masks.items()}
    meshes = {}
    for name, own in labels.items():
        if own[0] in segmentation.meshes and len(own) == 1 and name != "bowel":
            meshes[name] = segmentation.meshes[own[0]]
    if to_merge := [label for name in labels.keys() - meshes.keys() for label in labels[name] if label not in voxels]:
        voxels |= _as_masks({label: segmentation.meshes[label] for label in to_merge})
    masks = {
        name: union(parts)
        for name, own in labels.items()
        if name not in meshes and (parts := [voxels[label] for label in own if label in voxels])
    }

    if "skin" in masks:
        masks["skin"] = solid(masks["skin"])
    if "bowel" in masks and any(meanings[label].part for label in labels["bowel"]):
        loops = masks.pop("bowel")
        colon = next((voxels[label] for label in labels["bowel"] if meanings[label].part == "colon"), None)
        rectum = rectum_in(colon, masks) if colon and "rectum" not in labels else None
        hull = envelope(loops, rectum, [mask for name, mask in masks.items() if name != "skin"])
        masks |= {name: mask for name, mask in (("rectum", rectum), ("bowel", hull)) if mask}
    return masks, meshes


def _as_masks(meshes: Mapping[str, Mesh]) -> dict[str, Volume]:
    points = joined(list(meshes.values())).points
    grid = Grid.covering(points.min(axis=0), points.max(axis=0), MERGING_SPACING_MM)
    return {label: mask for label, mesh in meshes.items() if (mask := voxelised(mesh, grid).cropped())}


def _surface(source: Volume | Mesh, view: FieldOfView, island_share: float) -> tuple[Surface | None, float]:
    """The surface, and the ml of islands that it leaves out."""
    mesh = source if isinstance(source, Mesh) else contour(source)
    if isinstance(source, Mesh) and mesh.volume_ml < 0:
        mesh = mesh.inside_out()
    pieces = mesh.pieces()
    volumes = np.bincount(pieces[mesh.faces[:, 0]], mesh.face_volumes, pieces.max() + 1) / 1000  # cavities are negative
    kept = volumes >= max(SMALLEST_ML, min(island_share * volumes.sum(), volumes.max()))
    if not kept.any():
        return None, 0.0
    in_view = np.bincount(pieces, view.cuts(mesh.points)) == 0  # a piece at the edge may join the rest beyond it
    stray_ml = float(volumes[~kept & in_view].clip(0).sum())
    if not kept.all():
        mesh = mesh.keeping(kept[pieces])
    if isinstance(source, Mesh):
        return Surface(mesh, view.cuts(mesh.points) | mesh.rim, view), stray_ml
    # A mask on a coarser grid than the view's is capped up to a voxel short of it.
    cut = view.depth(mesh.points) < 0.3 + (source.grid.spacing.max() if _is_coarser(source, view) else 0)
    return Surface(smoothed(mesh, pass_band=0.03, iterations=20), cut, view), stray_ml


def _is_coarser(mask: Volume, view: FieldOfView) -> bool:
    return bool(mask.grid.voxel_ml > 1.5 * view.voxel_ml)
