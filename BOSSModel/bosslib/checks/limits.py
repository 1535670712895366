"""How far a sound label may depart from the model. These lie just beyond what the clean training cases reach."""

import re

from bosslib.anatomy.structures import STRUCTURES

SHAPE_MM = {"bone": 9.0, "rib": 13.0, "scapula": 12.0, "skull": 14.0, "hand": 30.0, "foot": 30.0} | {
    "organ": 12.0,
    "kidney": 14.0,
    "pancreas": 14.0,
    "spleen": 15.0,
    "urinary_bladder": 16.0,
    "heart": 16.0,
    "stomach": 24.0,
    "liver": 18.0,
    "lung": 18.0,
    "rectum": 35.0,
    "bowel": 35.0,
    "costal_cartilages": 35.0,
}
PLAY_MM = {"bone": 4.0, "organ": 7.0, "stomach": 12.0, "rectum": 12.0, "bowel": 20.0, "aorta": 12.0, "esophagus": 12.0}
"""How far a centre strays along each axis, apart from the body's shape as a whole."""
ENDS_ANYWHERE = ("sacrum", "aorta", "trachea", "esophagus", "rectum", "bowel", "skin")  # by the segmenter's custom
RIB_NECK_MM = 40.0  # from its joint: so much of a rib may go unlabelled
POSITION_Z = 4.0
JOINT_MM = 14.0  # between the places that two bones give their joint
AMONG_VERTEBRAE = 0.1  # the spread of the logarithm of one's volume, given its neighbours'
IF_CUT = 1.5  # times the limit of shape, for a structure that the scan cuts
VOLUME_Z = 3.5
ISLAND_ML, ISLAND_MM = 0.3, 15.0  # an island must be this large, and lie this far from the rest of its label


def kind_of(name: str) -> str:
    """The name without its side."""
    return re.sub("_left|_right", "", name)


def limit_for(limits: dict[str, float], name: str) -> float:
    """By the structure's kind, its family, or else its layer."""
    return next(limits[key] for key in (kind_of(name), name.split("_")[0], STRUCTURES[name].layer) if key in limits)
