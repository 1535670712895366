"""Which registered bodies a shape space may learn from."""

from bosslib.model.body import Body

SERIOUS = (
    "extra_vertebra",
    "missing_vertebra",
    "label_spans_bones",
    "ambiguous_placement",
    "swapped_sides",
    "vertebra_numbering",
    "rib_numbering",
    "situs_inversus",
)
"""Findings after which the vertices of many structures may lie on other anatomy than the template's."""
DOUBTFUL = ("poor_fit", "incomplete_label", "extra_rib")
"""Findings that cast doubt on their own structures alone, which are then taken as missing data."""
MOST_DOUBTFUL_SHARE = 0.34


def doubtful_structures(body: Body) -> set[str]:
    return {name for finding in body.findings if finding.code in DOUBTFUL for name in finding.structures}


def reason_to_hold_back(body: Body) -> str | None:
    if serious := [finding.message for finding in body.findings if finding.code in SERIOUS]:
        return " ".join(serious)
    shown = {name for name, status in body.status.items() if status in ("observed", "partial")}
    doubtful = sorted(doubtful_structures(body) & shown)
    if not shown or len(doubtful) > MOST_DOUBTFUL_SHARE * len(shown):
        return (
            f"Too little of it is reliable: of {len(shown)} structures, in doubt are {', '.join(doubtful) or 'none'}."
        )
    return None
