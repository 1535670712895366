"""The ways that bodies differ, as displacements of the template: of the frame, which moves all layers, and of flesh."""

from collections.abc import Mapping

import igl
import numpy as np
from scipy import sparse
from scipy.spatial import cKDTree

from bosslib.geometry.arrays import Floats, length, unit
from bosslib.geometry.mesh import Mesh
from bosslib.geometry.transforms import MIRROR
from bosslib.model.basis import factorised
from bosslib.model.template import Template

X, Y, Z = np.eye(3)


def ramp(values: Floats, start: float, end: float) -> Floats:
    """From 0 at `start` to 1 at `end`, smoothly."""
    share = np.clip((values - start) / (end - start), 0, 1)
    return share * share * (3 - 2 * share)


def bump(values: Floats, centre: float, width: float) -> Floats:
    return np.exp(-0.5 * ((values - centre) / width) ** 2)


def blurred(mesh: Mesh, values: Floats, radius_mm: float) -> Floats:
    """(n, d) values, smoothed along the surface."""
    laplacian = igl.cotmatrix(mesh.points, mesh.faces.astype(np.int64))
    areas = sparse.diags_array(mesh.point_areas)
    return factorised(areas - radius_mm**2 * laplacian).solve(areas @ values)


class Variations:
    """Each field is (V, 3) mm for about one standard deviation. All are symmetric."""

    def __init__(self, template: Template) -> None:
        self.template, skeleton = template, template.skeleton
        self.sides = np.where(template.mesh.points[:, :1] < 0, 1.0, MIRROR)
        self.points = template.mesh.points * self.sides  # all on the left
        joints = template.joint_regressor @ template.mesh.points
        self.joints = {name.removesuffix("_left"): place for name, place in zip(skeleton.names, joints, strict=True)}
        self.shares = {
            name: template.skin_weights @ skeleton.below(*{f"{name}_left", f"{name}_right", name} & {*skeleton.names})
            for name in ("clavicula", "humerus", "hand", "femur", "foot", "skull")
        }
        self.skin = template.span("skin")
        self.table_y = template.mesh.points[self.skin, 1].min()

    def on_trunk(self, field: Floats, at_shoulder: Floats, at_hip: Floats) -> Floats:
        """A (V, 3) field on the left trunk; the limbs go along rigidly with their joints."""
        arm, leg = self.shares["humerus"][:, None], self.shares["femur"][:, None]
        return (1 - arm - leg) * field + arm * at_shoulder + leg * at_hip

    def frame(self) -> dict[str, Floats]:
        joints, points = self.joints, self.points
        both = np.vstack([points, joints["humerus"], joints["femur"]])
        x, y, z = both.T
        hip, chest, neck = (joints[name][2] for name in ("femur", "vertebrae_T9", "vertebrae_C7"))
        depth = y - self.table_y
        trunk = {
            "trunk_length": 0.03 * np.outer(np.clip(z - hip, 0, neck - hip), Z),
            "waist_length": 8 * np.outer(ramp(z, joints["vertebrae_L5"][2] - 30, joints["vertebrae_T11"][2] + 30), Z),
            "neck_length": 7 * np.outer(ramp(z, neck - 30, joints["skull"][2] - 50), Z),
            "chest_breadth": 0.04 * np.outer(x * bump(z, chest, 130) * ramp(z, neck + 40, neck - 40), X),
            "chest_depth": 0.05 * np.outer(depth * bump(z, chest, 120) * ramp(z, neck + 30, neck - 70), Y),
            "pelvis_breadth": 0.045 * np.outer(x * bump(z, hip + 70, 85), X),
            "pelvis_height": 0.04 * np.outer(np.clip(z - hip, -90, 150), Z),
            # A woman's pelvis: a wider outlet and pubic arch, and a shorter, less curved sacrum.
            "pelvic_outlet": np.outer(5 * np.tanh(x / 45) * bump(z, hip - 35, 65), X)
            - np.outer(4 * bump(z, hip - 10, 55) * bump(y, joints["femur"][1] - 80, 35) * bump(x, 0, 45), Y - 0.5 * Z),
        }
        fields = {name: self.on_trunk(field[:-2], *field[-2:]) for name, field in trunk.items()}
        fields["size"] = 0.035 * (points - joints["pelvis"])
        fields["shoulder_breadth"] = -7 * np.outer(self.shares["clavicula"] * ramp(points[:, 0], -15, -150), X)
        for name, limb, start, end in (
            ("thigh", "femur", "femur", "tibia"),
            ("shank", "femur", "tibia", "foot"),
            ("upper_arm", "humerus", "humerus", "ulna"),
            ("forearm", "humerus", "ulna", "hand"),
        ):
            axis = joints[end] - joints[start]
            along = np.clip(((points - joints[start]) @ axis / (axis @ axis) - 0.1) / 0.8, 0, 1)
            fields[f"{name}_length"] = 0.03 * np.outer(along * self.shares[limb], axis)
        for name, limb, end in (("arm", "humerus", "hand"), ("leg", "femur", "foot")):
            axis, offsets = unit(joints[end] - joints[limb]), points - joints[limb]
            distal = self.shares[limb] * (1 - self.shares[end]) * ramp(offsets @ axis, -20, 150)
            fields[f"{name}_stoutness"] = 0.04 * distal[:, None] * (offsets - np.outer(offsets @ axis, axis))
        for name in ("hand", "foot", "skull"):
            fields[f"{name}_size"] = 0.03 * self.shares[name][:, None] * (points - joints[name])
        fields["skull_breadth"] = 0.03 * np.outer(self.shares["skull"] * points[:, 0], X)
        return {name: field * self.sides for name, field in fields.items()}

    def flesh(self) -> dict[str, Floats]:
        """Fat and muscle grow where there is some already: hardly over the shin, the skull or the hands."""
        template, joints, skin = self.template, self.joints, self.template.part(self.template.mesh.points, "skin")
        inner = template.mesh.points[~template.layer("skin")]
        depth = blurred(skin, np.clip(cKDTree(inner).query(skin.points)[0], 0, 32)[:, None], 45)
        outwards = blurred(skin, skin.normals, 42)
        outwards /= np.sqrt(length(outwards)[:, None] + 0.05)
        outwards[:, 1] *= 0.35 + 0.65 * ramp(
            skin.points[:, 1], self.table_y, self.table_y + 90
        )  # the table presses back
        outwards[:, 2] *= 0.5
        towards_midline = outwards[:, 0] * skin.points[:, 0] < 0
        outwards[:, 0] *= np.where(towards_midline, 0.45, 1)  # thighs and arms press against what is beside them
        x, _, z = self.points[self.skin].T
        share = {name: values[self.skin] for name, values in self.shares.items()}
        hip, waist, chest = (joints[name][2] for name in ("femur", "vertebrae_L3", "vertebrae_T7"))
        knee, ankle = joints["tibia"][2], joints["foot"][2]
        trunk, leg = 1 - share["humerus"], (1 - share["humerus"]) * (1 - share["foot"])
        from_shoulder = length(self.points[self.skin] - joints["humerus"]) / length(joints["ulna"] - joints["humerus"])
        arm = share["humerus"] * (1 - share["hand"])
        regions = {
            "fat": (1 - share["hand"])
            * (1 - share["foot"])
            * (1 - 0.9 * share["skull"])
            * (0.35 + 0.65 * np.maximum(bump(z, hip + 60, 260) * trunk, 0.6 * arm * bump(from_shoulder, 0.5, 0.4))),
            "neck": trunk * bump(z, joints["vertebrae_C5"][2], 35) * bump(x, 0, 80),
            "chest": trunk * bump(z, chest, 85),
            "flanks": trunk * bump(z, waist - 20, 100) * outwards[:, 0] ** 2,
            "belly": 2 * trunk * bump(z, waist, 110) * outwards[:, 1].clip(0) ** 2,
            "buttocks": trunk * bump(z, hip - 10, 90),
            "hips": trunk * bump(z, hip - 20, 100) * outwards[:, 0] ** 2 * ramp(x, -40, -120),
            "thigh": leg * bump(z, hip - 170, 110),
            "knee": leg * bump(z, knee + 60, 70),
            "calf": leg * bump(z, knee + 0.35 * (ankle - knee), 80),
            "upper_arm": arm * bump(from_shoulder, 0.55, 0.3),
            "forearm": arm * bump(from_shoulder, 1.25, 0.25),
        }
        fields = {
            f"flesh_{name}": self.on_skin((0.2 if name == "fat" else 0.1) * region[:, None] * depth * outwards)
            for name, region in regions.items()
        }
        return fields | {"belly": self._belly()}

    def breathing(self) -> dict[str, Floats]:
        """What no tape shows: how low the diaphragm stands, and how steeply the ribs slope."""
        template, (_, y, z) = self.template, self.points.T
        dome, apex = (template.mesh.points[template.span(name), 2].max() for name in ("liver", "lung_right"))
        reach = np.minimum(ramp(z, apex + 20, dome - 10), ramp(z, self.joints["femur"][2], dome - 90))
        held = np.where(template.within("aorta", "esophagus", "trachea"), 0.3, 1.0)
        in_chest = bump(z, dome, 150) * ramp(z, apex + 60, apex - 20) * (1 - self.shares["humerus"])
        lever = np.logaddexp(0, (y - self.joints["vertebrae_T8"][1] - 25) / 10) * 10 * in_chest
        return {
            "diaphragm": np.outer(template.layer("organ") * reach * held, -15 * Z + 2 * Y),
            "rib_slope": np.outer(lever, 0.07 * Z + 0.025 * Y),
        }

    def breasts(self) -> Floats:
        """(skin,) mm. Lying down, they spread towards the sides."""
        x, y, z = self.points[self.skin].T
        sternum = self.template.mesh.points[self.template.span("sternum")]
        front = ramp(y, self.joints["vertebrae_T8"][1], self.joints["vertebrae_T8"][1] + 70) * (
            1 - self.shares["humerus"][self.skin]
        )
        return 17 * bump(x, -105, 42) * bump(z, sternum[:, 2].min() + 25, 42) * front

    def on_skin(self, displacements: Floats) -> Floats:
        field = np.zeros_like(self.points)
        field[self.skin] = displacements
        return field

    def _belly(self) -> Floats:
        """Fat among the organs: the belly wall, the bowel and the lower ribs go forwards and outwards together."""
        x, y, z = self.points.T
        spine = self.joints["vertebrae_L3"]
        level = bump(z, spine[2], 125) * (1 - self.shares["humerus"]) * (1 - self.shares["femur"])
        pelvis = self.template.within("hip_left", "hip_right", "sacrum")
        free = ramp(cKDTree(self.template.mesh.points[pelvis]).query(self.template.mesh.points)[0], 0, 70)
        free[self.skin] = blurred(self.template.part(self.template.mesh.points, "skin"), free[self.skin], 50)
        forwards, outwards = np.logaddexp(0, (y - spine[1] - 10) / 20) * 20, np.minimum(0, x + 25)
        return (level * free)[:, None] * (0.11 * np.outer(forwards, Y) + 0.035 * np.outer(outwards, X)) * self.sides


def womanly(variations: Variations, woman_less_man: Floats, frame: Mapping[str, Floats]) -> Floats:
    """(V, 3): what is left of the (skin, 3) difference between Anny's sexes when the frame has explained all it can."""
    skin = variations.template.part(variations.template.mesh.points, "skin")
    columns = np.array([field[variations.skin].ravel() for field in frame.values()]).T
    columns = np.hstack([columns, np.tile(np.eye(3), (len(skin.points), 1))])
    rest = woman_less_man - (columns @ np.linalg.lstsq(columns, woman_less_man.ravel(), rcond=None)[0]).reshape(-1, 3)
    normals = unit(blurred(skin, skin.normals, 20))
    swelling = blurred(skin, (rest * normals).sum(axis=1, keepdims=True), 8)
    inner = variations.template.mesh.points[~variations.template.layer("skin")]
    room = blurred(skin, cKDTree(inner).query(skin.points)[0][:, None], 12)
    swelling = np.maximum(swelling, -0.25 * room) + variations.breasts()[:, None]
    shares = variations.shares
    trunk = 1 - np.clip(shares["humerus"] + shares["skull"], 0, 1)[variations.skin, None]
    return variations.on_skin(
        swelling
        * normals
        * trunk
        * ramp(skin.points[:, 2:], variations.joints["tibia"][2], variations.joints["femur"][2] - 150)
    )
