"""Registered bodies back in the rest pose (Eq. 11 to 14).

One skeleton moves all three layers, so unposing is the inverse of the skinning and needs no optimiser:
bone and skin cannot drift apart.
"""

import numpy as np

from bosslib.geometry.arrays import Floats
from bosslib.model.body import Body
from bosslib.model.skeleton import Motion
from bosslib.model.skinning import skinning
from bosslib.model.template import Template


def unposed(template: Template, body: Body) -> Floats:
    """(V, 3) mm, with the root joint where the template's is."""
    skeleton = template.skeleton
    rotations = skeleton.world_rotations(body.pose)
    rotations[skeleton.is_shape] = skeleton.of_parents(rotations)[skeleton.is_shape]
    joints = template.joint_regressor @ body.vertices
    arms = np.einsum("jab,ja->jb", skeleton.of_parents(rotations), skeleton.arms(joints))
    arms[0] = (template.joint_regressor @ template.mesh.points)[0]
    motion = Motion(rotations, skeleton.lineage @ arms, joints)
    return skinning(template.skin_weights, motion).unpose(body.vertices)
