"""Model files. Numbers are stored as small integers, which is what keeps a model under 8 MB."""

from functools import cache
from pathlib import Path

import numpy as np
from scipy import sparse

from bosslib.files.archive import Arrays, opened_archive, write_archive
from bosslib.geometry.arrays import Floats, Ints
from bosslib.geometry.mesh import Mesh
from bosslib.model.body_model import BodyModel
from bosslib.model.shape_space import LocalModes, ShapeSpace
from bosslib.model.skeleton import Skeleton
from bosslib.model.template import Template

SHIPPED_MODEL = Path(__file__).parents[1] / "data" / "default.boss"
POINT_STEP_MM = 1 / 64
MODE_STEP_MM = 1 / 64


def read_model(path: Path | None = None) -> BodyModel:
    """The model in a file, or the shipped one."""
    return _shipped_model() if path is None else _read(path)


@cache
def _shipped_model() -> BodyModel:
    return _read(SHIPPED_MODEL)


def _read(path: Path) -> BodyModel:
    with opened_archive(path, "model") as (header, arrays):
        points = _unpacked(arrays["points"]).cumsum(axis=0) * POINT_STEP_MM
        skeleton = Skeleton(tuple(header["joints"]), arrays["parents"], arrays["axes"], arrays["ranges"])
        sources = arrays["regressor_vertices"]
        rows = np.arange(0, sources.size + 1, sources.shape[1])
        template = Template(
            mesh=Mesh(points, _unpacked(arrays["faces"]).cumsum(axis=0, dtype=np.int32)),
            names=tuple(header["structures"]),
            vertex_starts=arrays["vertex_starts"],
            skeleton=skeleton,
            skin_weights=_read_weights(arrays, "skin"),
            joint_regressor=sparse.csr_array(
                (arrays["regressor_weights"].ravel(), sources.ravel(), rows), (len(sources), len(points))
            ),
            patch_weights=_read_weights(arrays, "patch"),
            struts=_unpacked(arrays["struts"]).cumsum(axis=0, dtype=np.int32),
            often_unlabelled=arrays["often_unlabelled"],
        )
        space = ShapeSpace(
            mean=arrays["mean"],
            modes=_modes(arrays["modes"]),
            local=tuple(
                LocalModes(_modes(arrays[f"local_{name}"]), **header["local"][name]) for name in template.names
            ),
            correctives=sparse.csr_array(
                (arrays["corrective_values"], tuple(arrays["corrective_places"])),
                (9 * len(sources), arrays["mean"].size),
            ),
            trait_mean=arrays["trait_mean"],
            trait_modes=arrays["trait_modes"],
            trait_noise=arrays["trait_noise"],
            evidence=header["evidence"],
        )
        return BodyModel(template, space, header["credits"])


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


def _modes(planes: Ints) -> Floats:
    return _unpacked(planes).astype(np.float32) * np.float32(MODE_STEP_MM)


def _steps(rows: Floats | Ints) -> Floats | Ints:
    return np.diff(rows, axis=0, prepend=0)


def _packed(integers: Floats | Ints) -> Ints:
    """(...) whole numbers as (bytes, ...) planes, signs folded into the lowest bit: small ones then deflate well."""
    signed = integers.astype(np.int32)
    folded = (signed << 1) ^ (signed >> 31)
    planes = max(1, (int(folded.max(initial=0)).bit_length() + 7) // 8)
    return np.stack([(folded >> 8 * plane).astype(np.uint8) for plane in range(planes)])


def _unpacked(planes: Ints) -> Ints:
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


def _read_weights(arrays: Arrays, name: str) -> sparse.csr_array:
    counts, values = arrays[f"{name}_counts"], arrays[f"{name}_weights"].astype(float)
    rows = np.concatenate([[0], np.cumsum(counts)]).astype(np.int32)
    values /= np.repeat(np.add.reduceat(values, rows[:-1]), counts)
    return sparse.csr_array((values, arrays[f"{name}_columns"].astype(np.int32), rows))
