"""The atlas, as a starting guess: its pieces gathered into BOSS's structures, with the limbs spread."""

from pathlib import Path

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation
from vtkmodules.vtkFiltersSources import vtkSphereSource

from bosslib.anatomy.structures import STRUCTURES
from bosslib.files.meshes import read_mesh
from bosslib.geometry.arrays import Floats
from bosslib.geometry.mesh import Mesh, joined
from bosslib.geometry.polydata import from_polydata
from bosslib.geometry.transforms import affine, transformed
from joints import ball_centre, end_of

ARM = ("humerus", "radius", "ulna", "carpal", "metacarpal", "phalanges_hand")
LEG = ("femur", "patella", "tibia", "fibula", "tarsal", "metatarsal", "phalanges_feet")
ARM_SPREAD, LEG_SPREAD = 27.0, 5.0  # degrees: enough to open the armpit and part the thighs


class Atlas:
    """The left side and the midline of the male atlas, in RAS mm. The right side is taken to mirror the left."""

    def __init__(self, folder: Path) -> None:
        self.pieces = {file.stem: read_mesh(file) for file in sorted(folder.glob("*.ply"))}
        shoulder, hip = (ball_centre(self.pieces[f"{bone}_left"]) for bone in ("humerus", "femur"))
        arm_turn, leg_turn = _abduction(shoulder, ARM_SPREAD), _abduction(hip, LEG_SPREAD)
        self.skin_points, self.skin_normals = self._spread_skin(shoulder, arm_turn, hip, leg_turn)
        for bones, turn in ((ARM, arm_turn), (LEG, leg_turn)):
            self.pieces |= {f"{bone}_left": self.pieces[f"{bone}_left"].transformed(turn) for bone in bones}

    def pieces_of(self, name: str) -> list[Mesh]:
        if name == "costal_cartilages":
            return [self.pieces[f"costal_cartilage_left_{level}"] for level in range(1, 11)]
        if name == "trachea":
            return [self.pieces[name], *_main_bronchi(self.pieces[name])]
        if name == "sacrum":  # segmenters count the coccyx in
            return [self.pieces[name], self.pieces["coccyx"]]
        names = [name] if name in self.pieces else STRUCTURES[name].parts
        return [piece for part in names if part in self.pieces for piece in separate(self.pieces[part])]

    def _spread_skin(self, shoulder: Floats, arm_turn: Floats, hip: Floats, leg_turn: Floats) -> tuple[Floats, Floats]:
        """(n, 3) points and normals of the left half of the skin, less the places where it cannot be trusted."""
        skin = self.pieces["skin"]
        points, normals = skin.points.copy(), skin.normals.copy()
        arm = joined([self.pieces[f"{bone}_left"] for bone in ARM])
        others = [mesh for name, mesh in self.pieces.items() if name.startswith(("rib", "hip", "femur", "scapula"))]
        to_arm, to_rest = (cKDTree(mesh.points).query(points)[0] for mesh in (arm, joined(others)))
        on_arm = (to_arm < to_rest) & (to_arm < 80)
        points[on_arm], normals[on_arm] = transformed(points[on_arm], arm_turn), normals[on_arm] @ arm_turn[:3, :3].T
        on_leg = ~on_arm & (points[:, 2] < hip[2])
        points[on_leg] = transformed(points[on_leg], leg_turn)

        x, y, z = skin.points.T
        at_shoulder = np.linalg.norm(skin.points - shoulder, axis=1) < 100
        merged = (np.abs(to_arm - to_rest) < 25) & (np.maximum(to_arm, to_rest) < 90)
        genitals = (np.abs(x) < 50) & (y > 0) & (np.abs(z - hip[2] + 80) < 100)
        trusted = (x <= 0) & ~(at_shoulder | merged | genitals)
        return points[trusted], normals[trusted]


def separate(mesh: Mesh) -> list[Mesh]:
    pieces = mesh.pieces
    return [mesh.keeping(pieces == piece) for piece in range(pieces.max() + 1)]


def _main_bronchi(trachea: Mesh) -> list[Mesh]:
    """Segmenters count them as trachea, and the atlas stops at the carina. Each is a row of shrinking balls."""
    carina, balls = end_of(trachea, np.array([0.0, 0.0, -1.0]), 10), []
    for course in ([-34, -6, -30], [20, -4, -20]):
        for share in np.linspace(0, 1, 12):
            ball = vtkSphereSource(center=carina + share * np.array(course), radius=8.5 - 2.5 * share)
            balls.append(from_polydata(ball()))
    return balls


def _abduction(centre: Floats, degrees: float) -> Floats:
    turn = Rotation.from_euler("y", degrees, degrees=True).as_matrix()
    return affine(turn, centre - turn @ centre)
