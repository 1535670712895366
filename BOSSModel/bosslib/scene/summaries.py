"""What a result folder says about itself, in a few lines for the user."""

import json
from collections import Counter
from statistics import fmean
from typing import Any

from bosslib.anatomy.structures import STRUCTURES
from bosslib.scene.models import ERROR_ATTRIBUTE, FINDINGS_ATTRIBUTE, STATUS_ATTRIBUTE, models_in


def errors_mm(folder: Any) -> dict[str, float]:
    """The mean distance to the scan of each structure that it shows."""
    texts = {name: model.GetAttribute(ERROR_ATTRIBUTE) for name, model in models_in(folder).items()}
    return {name: float(text) for name, text in texts.items() if text}


def summary(folder: Any) -> str:
    statuses = Counter(model.GetAttribute(STATUS_ATTRIBUTE) for model in models_in(folder).values())
    counts = ", ".join(f"{count} {status}" for status, count in statuses.most_common())
    lines = [f"{folder.GetName()}. Structures: {counts}."]
    by_layer: dict[str, list[float]] = {}
    for name, error in errors_mm(folder).items():
        by_layer.setdefault(STRUCTURES[name].layer, []).append(error)
    if by_layer:
        means = ", ".join(f"{layer} {fmean(errors):.1f} mm" for layer, errors in sorted(by_layer.items()))
        lines.append(f"Mean distance to the scan: {means}.")
    lines += [finding["message"] for finding in json.loads(folder.GetAttribute(FINDINGS_ATTRIBUTE))]
    return "\n".join(lines)
