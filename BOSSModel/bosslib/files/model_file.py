"""Model files. Numbers are stored as small integers, which is what keeps a model under 8 MB."""

from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from bosslib.anatomy.structures import STRUCTURES
from bosslib.files.archive import Arrays, Shape, amount, opened_archive, require, typed, within, write_archive
from bosslib.files.atomic import checksum
from bosslib.geometry.arrays import Floats, Ints
from bosslib.geometry.mesh import Mesh
from bosslib.model.body_model import BodyModel
from bosslib.model.shape_space import TRAIT_NOISE, LocalModes, ShapeSpace
from bosslib.model.skeleton import Skeleton
from bosslib.model.template import Template

SHIPPED_MODEL = Path(__file__).parents[1] / "data" / "default.boss"
MODEL = "model.boss"  # in a study
POINT_STEP_MM = 1 / 64
MODE_STEP_MM = 1 / 64
MOST_VERTICES = 2_000_000
MOST_MODES = 1000
POSITIVE = 1e-9


def read_model(path: Path | None = None) -> BodyModel:
    """The model in a file or a study, or the shipped one."""
    return _shipped_model() if path is None else _read(model_file(path), checksum(model_file(path).resolve()))


def model_file(path: Path) -> Path:
    """A study stands for the model that was learned from it."""
    return path / MODEL if path.is_dir() else path


@cache
def _shipped_model() -> BodyModel:
    return _read(SHIPPED_MODEL, None)


@lru_cache(maxsize=1)  # a worker registers many cases, and a template keeps what was worked out from it
def _read(path: Path, _checksum: str | None) -> BodyModel:
    with opened_archive(path, "model") as (header, arrays):
        template = _read_template(header, arrays)
        return BodyModel(template, _read_space(header, arrays, template), typed("credits", header["credits"], str))


def _read_template(header: dict[str, Any], arrays: Arrays) -> Template:
    require(header["structures"] == list(STRUCTURES), "it names other structures")
    starts = arrays.checked("vertex_starts", "i", [len(STRUCTURES) + 1], 0, MOST_VERTICES)
    require(starts[0] == 0 and (np.diff(starts) > 0).all(), "a structure has no vertices")
    count, skeleton = int(starts[-1]), _read_skeleton(header, arrays)
    points = within("points", _unpacked(arrays, "points", [count, 3]).cumsum(axis=0) * POINT_STEP_MM)
    faces = _unpacked(arrays, "faces", [range(3 * count), 3]).cumsum(axis=0, dtype=np.int32)
    require(
        np.array_equal(_shares(faces.ravel(), 3 * np.searchsorted(faces[:, 0], starts)), starts),
        "a structure's faces are not of its own vertices",
    )
    patch_weights = _read_weights(arrays, "patch", count)
    _shares(patch_weights.indices, patch_weights.indptr[starts])
    require(np.bincount(patch_weights.indices).min() > 1, "a patch has no extent")

    joints = len(skeleton.names)
    sources = arrays.checked("regressor_vertices", "i", [joints, None], 0, count - 1)
    shares = arrays.checked("regressor_weights", "f", sources.shape)
    require(np.allclose(shares.sum(axis=1), 1, atol=1e-3), "a joint's weights do not sum to 1")
    rows = np.arange(0, sources.size + 1, sources.shape[1])
    struts = _unpacked(arrays, "struts", [range(count), 2]).cumsum(axis=0, dtype=np.int32)
    return Template(
        mesh=Mesh(points, faces),
        names=tuple(STRUCTURES),
        vertex_starts=starts,
        skeleton=skeleton,
        skin_weights=_read_weights(arrays, "skin", count, joints),
        joint_regressor=sparse.csr_array((shares.ravel(), sources.ravel(), rows), (joints, count)),
        patch_weights=patch_weights,
        struts=within("struts", struts, 0, count - 1),
        often_unlabelled=arrays.shaped("often_unlabelled", "b", [count]),
    )


def _shares(indices: Ints, starts: Ints) -> Ints:
    """(S + 1,) where each structure's share of the numbers from 0 starts, from its run of indices to them."""
    require(starts[0] == 0 and starts[-1] == len(indices) and (np.diff(starts) > 0).all(), "a structure is empty")
    ends = np.append(0, np.maximum.reduceat(indices, starts[:-1]) + 1)
    require(np.array_equal(np.minimum.reduceat(indices, starts[:-1]), ends[:-1]), "structures are mixed up")
    return ends


def _read_skeleton(header: dict[str, Any], arrays: Arrays) -> Skeleton:
    names = tuple(header["joints"])
    require(sorted(names) == sorted({own.joint for own in STRUCTURES.values() if own.joint}), "it names other joints")
    parents = arrays.checked("parents", "i", [len(names)], -1)
    require((parents < np.arange(len(names))).all() and parents[1:].min() == 0, "its joints form no tree")
    axes = arrays.checked("axes", "f", [len(names), 3, 3])
    require(np.allclose(axes @ axes.swapaxes(1, 2), np.eye(3), atol=1e-3), "a joint's axes are not orthonormal")
    return Skeleton(names, parents, axes, arrays.checked("ranges", "f", [len(names), 3], POSITIVE))


def _read_space(header: dict[str, Any], arrays: Arrays, template: Template) -> ShapeSpace:
    rows, traits, local = 4 * template.patch_weights.shape[1], len(TRAIT_NOISE), []
    for name, span in template.patch_spans.items():
        own = _read_modes(arrays, f"local_{name}", 0, 4 * (span.stop - span.start))
        counts = header["local"][name]
        local.append(LocalModes(own, amount("evidence", counts["evidence"]), amount("patients", counts["patients"])))
    modes, values = _read_modes(arrays, "modes", 1, rows), arrays.checked("corrective_values", "f", [None])
    places = arrays.checked("corrective_places", "i", [2, len(values)], 0)
    return ShapeSpace(
        mean=arrays.checked("mean", "f", [rows, 3]),
        modes=modes,
        local=tuple(local),
        correctives=sparse.csr_array((values, tuple(places)), (9 * len(template.skeleton.names), 3 * rows)),
        trait_mean=arrays.checked("trait_mean", "f", [traits]),
        trait_modes=arrays.checked("trait_modes", "f", [len(modes), traits]),
        trait_noise=arrays.checked("trait_noise", "f", [traits], POSITIVE),
        evidence=amount("evidence", header["evidence"]),
    )


def write_model(path: Path, model: BodyModel) -> None:
    template, space, skeleton = model.template, model.space, model.template.skeleton
    local, correctives = dict(zip(template.names, space.local, strict=True)), space.correctives.tocoo()
    header = {
        "structures": template.names,
        "joints": skeleton.names,
        "local": {name: {"evidence": own.evidence, "patients": own.patients} for name, own in local.items()},
        "evidence": space.evidence,
        "credits": model.credits,
    }
    arrays = {
        "points": _packed(_steps(np.rint(template.mesh.points / POINT_STEP_MM))),
        "faces": _packed(_steps(template.mesh.faces)),
        "vertex_starts": template.vertex_starts,
        "parents": skeleton.parents,
        "axes": skeleton.axes,
        "ranges": skeleton.ranges,
        **_weight_arrays(template.skin_weights, "skin"),
        "regressor_vertices": template.joint_regressor.indices.reshape(len(skeleton.names), -1),
        "regressor_weights": template.joint_regressor.data.reshape(len(skeleton.names), -1),
        **_weight_arrays(template.patch_weights, "patch"),
        "struts": _packed(_steps(template.struts)),
        "often_unlabelled": template.often_unlabelled,
        "mean": space.mean.astype(np.float32),
        "modes": _packed(np.rint(space.modes / MODE_STEP_MM)),
        **{f"local_{name}": _packed(np.rint(own.modes / MODE_STEP_MM)) for name, own in local.items()},
        "corrective_places": np.array([correctives.row, correctives.col], np.int32),
        "corrective_values": correctives.data,
        "trait_noise": space.trait_noise,
        "trait_mean": space.trait_mean,
        "trait_modes": space.trait_modes,
    }
    write_archive(path, "model", header, arrays, compress=True)


def _read_modes(arrays: Arrays, name: str, fewest: int, rows: int) -> Floats:
    steps = _unpacked(arrays, name, [range(fewest, MOST_MODES + 1), rows, 3])
    return steps.astype(np.float32) * np.float32(MODE_STEP_MM)


def _steps(rows: Floats | Ints) -> Floats | Ints:
    return np.diff(rows, axis=0, prepend=0)


def _packed(integers: Floats | Ints) -> Ints:
    """(...) whole numbers as (bytes, ...) planes, signs folded into the lowest bit: small ones then deflate well."""
    signed = integers.astype(np.int32)
    folded = (signed << 1) ^ (signed >> 31)
    planes = max(1, (int(folded.max(initial=0)).bit_length() + 7) // 8)
    return np.stack([(folded >> 8 * plane).astype(np.uint8) for plane in range(planes)])


def _unpacked(arrays: Arrays, name: str, shape: Shape) -> Ints:
    planes = arrays.shaped(name, "u", [range(1, 4), *shape])  # three bytes hold 131 m
    require(planes.dtype == np.uint8, f"{name} is not of bytes")
    folded = planes[0].astype(np.int32)
    for plane in range(1, len(planes)):
        folded |= planes[plane].astype(np.int32) << 8 * plane
    return (folded >> 1) ^ -(folded & 1)


def _weight_arrays(weights: sparse.csr_array, name: str) -> dict[str, np.ndarray]:
    largest = np.repeat(np.maximum.reduceat(weights.data, weights.indptr[:-1]), np.diff(weights.indptr))
    return {
        f"{name}_counts": np.diff(weights.indptr).astype(np.uint8),
        f"{name}_columns": weights.indices.astype(np.uint16),
        f"{name}_weights": np.rint(weights.data / largest * 255).astype(np.uint8),
    }


def _read_weights(arrays: Arrays, name: str, vertices: int, width: int | None = None) -> sparse.csr_array:
    counts = arrays.checked(f"{name}_counts", "u", [vertices], 1, 255).astype(np.int32)
    rows = np.concatenate([[0], np.cumsum(counts)]).astype(np.int32)
    columns = arrays.checked(f"{name}_columns", "u", [rows[-1]], 0, (width or vertices) - 1).astype(np.int32)
    values = arrays.shaped(f"{name}_weights", "u", [rows[-1]]).astype(float)
    values /= np.repeat(within(f"{name}_weights", np.add.reduceat(values, rows[:-1]), 1), counts)
    return sparse.csr_array((values, columns, rows), (vertices, width or columns.max() + 1))
