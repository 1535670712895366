"""The model as a differentiable `torch.nn.Module`, for users' own networks. Only this file needs torch."""

import numpy as np
import torch
from scipy import sparse

from bosslib.model.body_model import BodyModel
from bosslib.model.skeleton import Pose, rotation_matrices
from bosslib.model.skinning import posed


class TorchBodyModel(torch.nn.Module):
    """Eq. 1 for a batch. Its arrays are buffers, so they follow `.to(device)` and `.double()`."""

    def __init__(self, model: BodyModel) -> None:
        super().__init__()
        template, space = model.template, model.space
        self.skeleton, self.shape_size = template.skeleton, space.size
        whole = sparse.csr_array(space.modes.reshape(len(space.modes), -1).T)
        matrices = {
            "modes": sparse.hstack([whole, space.local_matrix, space.correctives.T]),
            "basis": template.basis.matrix,
            "skin_weights": template.skin_weights,
            "joint_regressor": template.joint_regressor,
        }
        for name, matrix in matrices.items():
            entries = sparse.coo_array(matrix)
            places, values = np.array([entries.row, entries.col]), entries.data.astype(np.float32)
            tensor = torch.sparse_coo_tensor(places, values, entries.shape, check_invariants=True)
            self.register_buffer(name, tensor.coalesce(), persistent=False)
        mean = model.rest_vertices(np.zeros(space.size))
        self.register_buffer("mean", torch.tensor(mean, dtype=torch.float32), persistent=False)
        self.register_buffer("faces", torch.tensor(template.mesh.faces, dtype=torch.int64), persistent=False)

    def forward(self, shape: torch.Tensor, rotations: torch.Tensor, translation: torch.Tensor) -> torch.Tensor:
        """(B, V, 3) RAS mm from (B, n) shapes, (B, J, 3) rotation vectors and (B, 3) mm. Components past n are zero."""
        features = (rotation_matrices(rotations) - torch.eye(3).to(rotations)).flatten(1)
        amounts = torch.cat([torch.nn.functional.pad(shape, (0, self.shape_size - shape.shape[1])), features], dim=1)
        coefficients = (self.modes @ amounts.T).reshape(self.basis.shape[1], -1)
        rest = self.mean + (self.basis @ coefficients).reshape(-1, 3, len(shape)).permute(2, 0, 1)
        rig = self.skeleton, self.skin_weights, self.joint_regressor
        return torch.stack(
            [posed(*rig, body, Pose(*pose)) for body, *pose in zip(rest, rotations, translation, strict=True)]
        )
