"""Momentum with orthogonalised updates for the inner convolutions (Muon; Jordan et al., 2024), AdamW for the rest."""

from typing import Any

import torch
from torch import Tensor, nn

MOMENTUM = 0.9
WEIGHT_DECAY = 0.05


def orthogonalise(matrix: Tensor) -> Tensor:
    """Brings every singular value near 1, by a quintic Newton-Schulz iteration."""
    x = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


class Optimiser:
    def __init__(self, network: nn.Module, precision: torch.dtype) -> None:
        def is_inner(weight: Tensor) -> bool:
            return bool(weight.ndim == 4 and min(weight.shape[:2]) >= 16)

        self.network = network
        self.precision = precision
        self.kernels = [(each, torch.zeros_like(each)) for each in network.parameters() if is_inner(each)]
        self.others = torch.optim.AdamW([each for each in network.parameters() if not is_inner(each)], weight_decay=0)

    def state(self) -> dict[str, Any]:
        return {"velocities": [velocity for _, velocity in self.kernels], "others": self.others.state_dict()}

    def restore(self, state: dict[str, Any]) -> None:
        for (_, velocity), stored in zip(self.kernels, state["velocities"], strict=True):
            velocity.copy_(stored)
        self.others.load_state_dict(state["others"])

    def step(self, loss: Tensor, rate: float) -> None:
        self.network.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self.network.parameters(), 10)
        self.others.param_groups[0]["lr"] = rate
        self.others.step()
        with torch.no_grad():
            for weight, velocity in self.kernels:
                velocity.lerp_(weight.grad, 1 - MOMENTUM)
                update = orthogonalise(weight.grad.lerp(velocity, MOMENTUM).flatten(1).to(self.precision))
                size = 0.2 * max(update.shape) ** 0.5  # That of AdamW's updates, so that one rate serves both.
                weight.mul_(1 - rate * WEIGHT_DECAY).sub_(update.view(weight.shape), alpha=rate * size)
