"""A tape measure: the girths, breadths and lengths of ANSUR II and NHANES, taken on a body in the rest pose."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from bosslib.anatomy.structures import RIBS
from bosslib.geometry.arrays import Bools, Floats, unit
from bosslib.model.template import Template

X, Y, Z = np.eye(3)
CALIPER_DIRECTIONS = 24


class Tape:
    """The sites are found once on the template. They then move with the body, as marks on its skin would."""

    def __init__(self, template: Template) -> None:
        self._template, self._points = template, template.mesh.points
        self._edges = template.part(self._points, "skin").half_edges + template.span("skin").start
        self._rows: list[sparse.csr_array] = []
        self._measures: dict[str, tuple[slice, Floats]] = {}  # each is the sum of its sites' widths along (3, d) ways
        self._find_sites()
        self.sites = sparse.vstack(self._rows, "csr")  # (n, V)

    def read(self, sites: Floats, names: Sequence[str] | None = None) -> dict[str, float]:
        """These measures, or all, in mm, from the (n, 3) `self.sites @ rest_vertices`."""
        measures = {name: self._measures[name] for name in (self._measures if names is None else names)}
        return {name: np.ptp(sites[rows] @ ways, axis=0).sum() for name, (rows, ways) in measures.items()}

    def slopes(self, sites: Floats, name: str) -> Floats:
        """(n, 3): how a measure changes as each of the (n, 3) sites moves."""
        rows, ways = self._measures[name]
        reaches, slopes = sites[rows] @ ways, np.zeros_like(sites)
        np.add.at(slopes[rows], reaches.argmax(axis=0), ways.T)
        np.subtract.at(slopes[rows], reaches.argmin(axis=0), ways.T)
        return slopes

    def _find_sites(self) -> None:
        template, points, skeleton = self._template, self._points, self._template.skeleton
        joint = dict(zip(skeleton.names, template.joint_regressor @ points, strict=True))
        shoulder, elbow, wrist, hip, knee, ankle = (
            joint[f"{name}_left"] for name in ("humerus", "ulna", "hand", "femur", "tibia", "foot")
        )
        skin = template.within("skin")
        on_arm = template.skin_weights @ skeleton.below("humerus_left", "humerus_right")
        trunk, left = skin & (on_arm < 0.35), points[:, 0] < 0
        arm, leg, head = skin & (on_arm > 0.5) & left, trunk & left, trunk & (points[:, 2] > joint["skull"][2] + 40)

        def farthest(way: Floats, among: Bools) -> int:
            return int(np.argmax(np.where(among, points @ way, -np.inf)))

        def of(name: str, way: Floats) -> int:
            return farthest(way, template.within(name))

        sole, crown, crest = farthest(-Z, leg), farthest(Z, skin), of("hip_left", Z)
        crotch = farthest(-Z, trunk & (np.abs(points[:, 0]) < 6))
        acromion, radiale = of("scapula_left", Z - X), of("radius_left", elbow - wrist)
        stylion = of("radius_left", wrist - elbow)
        nipple_line = points[of("sternum", -Z)] + 0.25 * (points[of("sternum", Z)] - points[of("sternum", -Z)])

        self._girth("head", points[crown] - 75 * Z, Z, trunk)
        self._girth(
            "neck",
            joint["vertebrae_C5"],
            unit(Z + 0.35 * Y),
            trunk & (np.abs(points[:, 0]) < 85) & (points[:, 2] > joint["vertebrae_T3"][2]),
        )
        self._girth("chest", nipple_line, Z, trunk)
        waist = self._girth("waist", points[crest], Z, trunk)
        hips = self._girth("hip", hip - 15 * Z, Z, trunk)
        self._girth("thigh", points[crotch] - 20 * Z, Z, leg)
        self._girth("lower_thigh", knee + 55 * Z, Z, leg)
        self._girth("calf", knee + 0.32 * (ankle - knee), Z, leg)
        self._girth("ankle", ankle + 55 * Z, Z, leg)
        self._girth("upper_arm", shoulder + 0.58 * (elbow - shoulder), unit(elbow - shoulder), arm)
        self._girth("forearm", elbow + 0.2 * (wrist - elbow), unit(wrist - elbow), arm)
        self._girth("wrist", elbow + 0.93 * (wrist - elbow), unit(wrist - elbow), arm)
        widths = {"sagittal_diameter": (waist, Y), "waist_breadth": (waist, X), "hip_breadth": (hips, X)}
        self._measures |= {name: (rows, way[:, None]) for name, (rows, way) in widths.items()}

        heights = {
            "stature": crown,
            "crotch_height": crotch,
            "crest_height": crest,
            "trochanter_height": farthest(Z, template.within("femur_left") & (points[:, 0] < hip[0] - 38)),
            "tibial_height": farthest(Z, template.within("tibia_left") & (points[:, 0] > knee[0] + 22)),
        }
        heights |= {"cervicale_height": of("vertebrae_C7", -Y), "suprasternale_height": of("sternum", Z + Y)}
        for name, vertex in heights.items():
            self._span(name, Z, sole, vertex)
        self._span("biacromial_breadth", X, acromion, of("scapula_right", Z + X))
        self._span("bicristal_breadth", X, of("hip_left", -X), of("hip_right", X))
        self._span("rib_cage_breadth", X, *(farthest(way, template.within(*RIBS[:14])) for way in (X, -X)))
        self._span("upper_arm_length", unit(elbow - shoulder), acromion, radiale)
        self._span("forearm_length", unit(wrist - elbow), radiale, stylion)
        self._span("hand_length", unit(wrist - elbow), stylion, farthest(wrist - elbow, arm))
        self._span("foot_length", Y, *(farthest(way, leg & (points[:, 2] < ankle[2])) for way in (Y, -Y)))
        self._span("head_breadth", X, farthest(X, head), farthest(-X, head))

    def _add(self, rows: sparse.csr_array) -> slice:
        start = sum(block.shape[0] for block in self._rows)
        self._rows.append(rows)
        return slice(start, start + rows.shape[0])

    def _span(self, name: str, way: Floats, start: int, end: int) -> None:
        self._measures[name] = (
            self._add(sparse.csr_array(([1.0, 1.0], [start, end], [0, 1, 2]), (2, len(self._points)))),
            way[:, None],
        )

    def _girth(self, name: str, through: Floats, normal: Floats, among: Bools) -> slice:
        levels = self._points @ normal - through @ normal
        below, above = among & (levels < 0), among & (levels >= 0)
        edges = self._edges[below[self._edges[:, 0]] & above[self._edges[:, 1]]]
        shares = np.abs(levels[edges[:, ::-1]]) / np.ptp(levels[edges], axis=1)[:, None]
        starts = np.arange(0, shares.size + 1, 2)
        rows = self._add(sparse.csr_array((shares.ravel(), edges.ravel(), starts), (len(shares), len(among))))
        angles, across = np.linspace(0, np.pi, CALIPER_DIRECTIONS, endpoint=False), unit(np.cross(normal, Y))
        ways = np.outer(across, np.cos(angles)) + np.outer(np.cross(normal, across), np.sin(angles))
        # A taut tape follows the convex hull, whose length is π times its mean width (Cauchy's formula).
        self._measures[name] = rows, np.pi / CALIPER_DIRECTIONS * ways
        return rows
