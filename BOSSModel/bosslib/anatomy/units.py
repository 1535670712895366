"""Reading a patient's values as people and scanners write them: `1.75m`, `1,75`, `5'9"`, `154lb`, `045Y`, `male`."""

import re

from bosslib.errors import InputError

UNKNOWN = frozenset({"", "-", "?", "n/a", "na", "nan", "none", "null", "o", "other", "u", "unknown"})
SEXES = {"f": "F", "female": "F", "woman": "F", "w": "F", "m": "M", "male": "M", "man": "M"}
_CM = {"cm": 1.0, "m": 100.0, "mm": 0.1, "in": 2.54, '"': 2.54, "ft": 30.48, "'": 30.48}
_UNITS = {
    "cm": _CM,
    "kg": {"kg": 1.0, "lb": 0.45359237, "lbs": 0.45359237, "st": 6.35029318},
    "years": {"years": 1.0, "y": 1.0, "m": 1 / 12, "w": 7 / 365.25, "d": 1 / 365.25},  # DICOM's letters
}
_SPELLINGS = str.maketrans({",": ".", "\u2019": "'", "\u2032": "'", "\u201d": '"', "\u2033": '"'})
_TERM = r"""(\d+\.?\d*|\.\d+)\s*([a-z'"]*)\s*"""
LONGEST_IN_METRES = 3.0  # no measure of an adult is so few centimetres, or more metres


def sex_of(text: str) -> str | None:
    """F, M, or None for unknown."""
    word = text.strip().lower()
    if word not in UNKNOWN and word not in SEXES:
        raise InputError(f"The sex is {text!r}. Give F or M, or leave it out.")
    return SEXES.get(word)


def amount_of(text: str, unit: str, what: str) -> float | None:
    """In the unit (`cm`, `kg` or `years`), or None for unknown, which scanners also write as 0."""
    plain, factors = text.strip().lower().translate(_SPELLINGS), _UNITS[unit]
    if plain in UNKNOWN:
        return None
    terms = re.findall(_TERM, plain) if len(plain) < 24 and re.fullmatch(f"(?:{_TERM}){{1,2}}", plain) else []
    if len(terms) == 1 and not terms[0][1]:
        terms = [(terms[0][0], "m" if unit == "cm" and float(terms[0][0]) < LONGEST_IN_METRES else unit)]
    elif len(terms) == 2 and not terms[1][1]:  # 5'9, 1m75
        terms[1] = terms[1][0], {"'": "in", "ft": "in", "m": "cm", "st": "lb"}.get(terms[0][1], "")
    if not terms or any(written not in factors for _, written in terms):
        raise InputError(f"The {what} is {text!r}. Give a number in {unit}, or with a unit: {', '.join(factors)}.")
    return round(sum(float(number) * factors[written] for number, written in terms), 2) or None
