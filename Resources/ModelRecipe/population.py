"""Synthetic bodies, each fitted to the measurements of one real person in ANSUR II or NHANES."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bosslib.anatomy.patient import BMI_RANGE, HEIGHT_RANGE_CM
from bosslib.geometry.arrays import Floats
from bosslib.learning.samples import Sample
from bosslib.model.measures import height_cm, weight_kg
from bosslib.model.shape_space import bulk_mm, traits_from
from bosslib.model.tape import Tape
from bosslib.model.template import Template
from deformations import Deformations
from surveys import COLUMNS, completed, read_ansur, read_nhanes
from variations import Variations, womanly

TOLERANCE = 0.012  # of a measure; its site on the mesh is not quite the survey's
EXACT = {"weight": 0.002, "stature": 0.0005, "waist": 0.005, "chest": 0.005, "hip": 0.005}
LOOSE = {
    "rib_cage_breadth": 0.03,
    "bicristal_breadth": 0.025,
    "wrist": 0.03,
    "ankle": 0.03,
    "neck": 0.03,
}
SPREAD = {
    "flesh_fat": 4.0,
    "belly": 1.2,
    "flesh_belly": 1.6,
    "size": 3.0,
}  # the variations that take up a difference first
WOMAN = {"pelvic_outlet": 1.6, "pelvis_height": -1.0}  # against a man's, in standard deviations
MEASURED = [index for index, name in enumerate(COLUMNS) if name != "age"]


class Population:
    def __init__(self, template: Template, woman_less_man: Floats) -> None:
        self.template, self.tape, variations = template, Tape(template), Variations(template)
        frame = variations.frame()
        fields = frame | variations.flesh()
        self.names = list(fields)
        fields["womanly"] = womanly(variations, woman_less_man, frame)
        self.coefficients = np.array([template.basis.project(field) for field in fields.values()])
        self.fields = np.array([template.basis.matrix @ field for field in self.coefficients])
        self._weighed = template.within("skin", "lung_left", "lung_right")
        self._weighed_fields = np.ascontiguousarray(self.fields[:, self._weighed])
        self._site_fields = np.array([self.tape.sites @ field for field in self.fields])
        self._scratch = template.mesh.points.copy()
        self._start_from(np.zeros_like(self.coefficients[0]))

    def _start_from(self, deformation: Floats) -> None:
        """The (4P, 3) mm that the next body has besides the variations."""
        points = self.template.shaped(deformation)
        self._deformation, self._sites, self._weighed_points = (
            deformation,
            self.tape.sites @ points,
            points[self._weighed],
        )

    def vertices(self, amounts: Floats) -> Floats:
        return self.template.mesh.points + np.tensordot(amounts, self.fields, 1)

    def measures(self, amounts: Floats, sex: str) -> Floats:
        """The `MEASURED` columns of the body with these amounts of each field."""
        read = self.tape.read(self._sites + np.tensordot(amounts, self._site_fields, 1))
        self._scratch[self._weighed] = self._weighed_points + np.tensordot(amounts, self._weighed_fields, 1)
        read |= {
            "weight": weight_kg(self.template, self._scratch, sex),
            "stature": 10 * height_cm(self.template, self._scratch),
        }
        return np.array([read[COLUMNS[index]] for index in MEASURED])

    def samples(self, records: Floats, sex: str, random: np.random.Generator) -> Iterator[Sample]:
        """A body for each (COLUMNS,) record. Its traits are measured on the mesh, so the model knows its own weight."""
        stature = MEASURED.index(COLUMNS.index("stature"))
        for record, amounts in zip(
            records, self.fitted(records, sex, random, Deformations(self.template)), strict=True
        ):
            measures = self.measures(amounts, sex)
            coefficients = (self._deformation + np.tensordot(amounts, self.coefficients, 1)).astype(np.float32)
            yield Sample(
                coefficients,
                np.ones(len(coefficients) // 4, bool),
                traits_from(sex, measures[stature], measures[0], record[COLUMNS.index("age")]),
                self.template.skeleton.rest_pose().rotations,
            )

    def fitted(
        self, records: Floats, sex: str, random: np.random.Generator, deformations: Deformations | None = None
    ) -> Iterator[Floats]:
        """The amounts for each (COLUMNS,) record. What no measure settles is drawn at random.

        A body is deformed before it is fitted, so that it still measures as its record does.
        """
        self._start_from(np.zeros_like(self._deformation))
        centre = np.array([WOMAN.get(name, 0) * (0.5 if sex == "F" else -0.5) for name in self.names] + [sex == "F"])
        spread = np.array(
            [0.2 if name in WOMAN else SPREAD.get(name, 1.0) for name in self.names] + [0.15 * (sex == "F")]
        )
        tolerance = np.array([(EXACT | LOOSE).get(COLUMNS[index], TOLERANCE) for index in MEASURED])
        # The template's viscera are real patients' and its skin is not, so flesh takes up what differs on average.
        on_average = spread * [0.15 if name in ("belly", "chest_depth") else 1 for name in [*self.names, "womanly"]]
        typical = self._solved(np.nanmedian(records[:, MEASURED], axis=0), sex, centre, on_average, tolerance)
        slopes = self._slopes(typical, sex)
        for record in records:
            if deformations:
                self._start_from(deformations.draw(bulk_mm(record[0], record[COLUMNS.index("stature")]), random))
            drawn = typical + 0.7 * np.minimum(3 * spread, 1) * random.standard_normal(len(centre)).clip(-2.5, 2.5)
            yield self._solved(record[MEASURED], sex, drawn, spread, tolerance, slopes)

    def _slopes(self, amounts: Floats, sex: str) -> Floats:
        here = np.log(self.measures(amounts, sex))
        return (
            np.array([np.log(self.measures(amounts + step, sex)) - here for step in 0.2 * np.eye(len(amounts))]).T / 0.2
        )

    def _solved(
        self, record: Floats, sex: str, centre: Floats, spread: Floats, tolerance: Floats, slopes: Floats | None = None
    ) -> Floats:
        known, amounts = np.isfinite(record), centre
        jacobian = (self._slopes(centre, sex) if slopes is None else slopes)[known]
        reach = jacobian * spread**2
        gain = reach.T @ np.linalg.inv(reach @ jacobian.T + np.diag(tolerance[known] ** 2))
        for _ in range(5):
            misses = np.log(record / self.measures(amounts, sex))[known]
            amounts = centre + gain @ (misses + jacobian @ (amounts - centre))
        return amounts


def records_of(folder: Path, sex: str, count: int, random: np.random.Generator) -> Floats:
    """(count, COLUMNS): half soldiers, who were measured in full, and half civilians, who cover the range."""
    soldiers, civilians = read_ansur(folder, sex).training, read_nhanes(folder, sex).training
    height_m = civilians[:, COLUMNS.index("stature")] / 1000
    bmi = civilians[:, 0] / height_m**2
    covered = (np.clip(100 * height_m, *HEIGHT_RANGE_CM) == 100 * height_m) & (np.clip(bmi, *BMI_RANGE) == bmi)
    civilians = civilians[covered & np.isfinite(civilians[:, COLUMNS.index("sagittal_diameter")])]
    chosen = [random.choice(table, count // 2, replace=False) for table in (soldiers, civilians)]
    return np.concatenate([chosen[0], completed(chosen[1], soldiers, random)])
