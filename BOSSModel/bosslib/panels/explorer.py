"""Sliders for the modes and the joints of a shape space."""

from collections.abc import Callable
from pathlib import Path

from bosslib.files.scene_content import Kind
from bosslib.panels.body_sections import posture_field
from bosslib.panels.fields import ChoiceField, Field, NumberField, SliderField
from bosslib.panels.panel import Panel, Section, centre_views
from bosslib.panels.settings import timer
from bosslib.scene.folders import find_folder
from bosslib.scene.live import JOINTS, Setting, model_at, move, shape_of, show_shape

MODES, MOST_DEVIATIONS = 6, 3.0
SETTLING_MS = 400
ANGLES = {"Flexion": "Bend it.", "Abduction": "Swing it sideways.", "Twist": "Turn it about its own length."}


class Explorer:
    """While a slider moves, only the models' points follow. Shading and the body's data do once it rests."""

    def __init__(self, panel: Panel, model_path: Callable[[], Path | None]) -> None:
        self._settings, self._model_path, self.settling = panel.settings, model_path, timer(SETTLING_MS, self.show)
        section = Section(panel, "Shape")
        self.modes = [
            section.add(
                f"Mode {number}",
                SliderField(0, -MOST_DEVIATIONS, MOST_DEVIATIONS, "SD", 2),
                "Standard deviations along this mode. The first modes explain the most.",
                self._follow,
            )
            for number in range(1, MODES + 1)
        ]
        self.seed = section.add(
            "Random body",
            NumberField(None, 0, 999_999, lowest="None"),
            "The number of a random body, which sets every mode. The same number gives the same body.",
            self._draw,
        )
        self.average_button = section.button(
            "Average body", "Show the body whose modes are all zero.", lambda: self._draw(0)
        )
        self.random_button = section.button(
            "Next random body", "Show another body of the population.", lambda: self._draw((self.seed.get() or 0) + 1)
        )
        section.add_row(self.average_button, self.random_button)

        section = Section(panel, "Pose", collapsed=True)
        self.posture = section.add("Posture", posture_field(), "How the body lies.", self.show)
        self.angles = section.add("Angles", Field({}), "")
        self.joint = section.add(
            "Joint", ChoiceField({name: name.capitalize() for name in JOINTS}), "The joint to turn.", self._show_joint
        )
        self.sliders = [
            section.add(label, SliderField(0, -120, 120, "°"), f"{tooltip} Nothing keeps it in its range.", self._turn)
            for label, tooltip in ANGLES.items()
        ]
        self.straighten_button = section.button("Reset joints", "Go back to the posture.", self._straighten)
        section.add_row(self.straighten_button)

    def setting(self) -> Setting:
        seed = self.seed.get()
        return Setting([mode.get() for mode in self.modes], seed and int(seed), self.posture.get(), self.angles.get())

    def show(self) -> None:
        self.settling.stop()
        is_new = find_folder(Kind.EXPLORED, None) is None
        show_shape(model_at(self._model_path()), self.setting())
        if is_new:
            centre_views()

    def model_changed(self) -> None:
        if (folder := find_folder(Kind.EXPLORED, None)) and folder.GetVisibility():
            self.settling.start()

    def reset(self) -> None:
        self.settling.stop()

    def _follow(self) -> None:
        model = model_at(self._model_path())
        if move(find_folder(Kind.EXPLORED, None), model.template, model.vertices(*self.setting().on(model))):
            self.settling.start()
        else:
            self.show()

    def _draw(self, seed: float | None = None) -> None:
        with self._settings.quietly():
            if seed is not None:
                self.seed.set(seed)
            shape = shape_of(model_at(self._model_path()), [], self.setting().seed)
            for mode, value in zip(self.modes, shape, strict=False):
                mode.set(value)
        self._follow()

    def _show_joint(self) -> None:
        with self._settings.quietly():
            for slider, degrees in zip(self.sliders, self.angles.get().get(self.joint.get(), (0, 0, 0)), strict=True):
                slider.set(degrees)

    def _turn(self) -> None:
        with self._settings.quietly():
            self.angles.set({**self.angles.get(), self.joint.get(): [slider.get() for slider in self.sliders]})
        self._follow()

    def _straighten(self) -> None:
        self.angles.set({})
        self._show_joint()
        self.show()
