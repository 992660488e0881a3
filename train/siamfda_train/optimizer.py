"""The optimizers and the learning rate over a run."""

from typing import Any

import torch
from torch import Tensor, nn

from siamfda_train.muon import Float32Muon
from siamfda_train.recipe import Schedule

MAX_GRADIENT_NORM = 10.0
MIN_MATRIX_SIDE = 16  # thinner weights, such as the last layers', have nothing to orthogonalise


def learning_rate(schedule: Schedule, progress: float) -> float:
    if progress < schedule.warm_up:
        return schedule.start_rate + (schedule.peak_rate - schedule.start_rate) * progress / schedule.warm_up
    decayed = min((progress - schedule.warm_up) / max(1 - schedule.warm_up, 1e-9), 1)
    if schedule.decay == "linear":
        return schedule.peak_rate + (schedule.end_rate - schedule.peak_rate) * decayed
    return schedule.peak_rate * (schedule.end_rate / schedule.peak_rate) ** decayed


def _as_matrix(weight: Tensor) -> Tensor:
    """A channels-last convolution weight as a matrix in the same memory."""
    return weight.permute(0, 2, 3, 1).flatten(1)


class Optimizer:
    """SGD, AdamW, or Muon on the convolutions' weights with AdamW on the rest."""

    def __init__(
        self, parameters: dict[str, nn.Parameter], schedule: Schedule, half: torch.dtype | None
    ) -> None:
        self.schedule, self.parameters = schedule, list(parameters.values())
        self.scaler = torch.amp.GradScaler(enabled=half is torch.float16)
        self.matrices: list[tuple[nn.Parameter, Tensor]] = []  # torch's Muon takes two dimensions only
        groups: dict[tuple[bool, float, float], list[Tensor]] = {}
        for name, parameter in parameters.items():
            share = schedule.backbone_rate if name.startswith("backbone.") else 1.0
            decay = schedule.weight_decay if parameter.ndim > 1 or schedule.optimizer == "sgd" else 0.0
            muon = schedule.optimizer == "muon" and parameter.ndim == 4
            muon = muon and min(parameter.shape[:2]) >= MIN_MATRIX_SIDE
            tensor = _as_matrix(parameter.detach()) if muon else parameter
            if muon:
                self.matrices.append((parameter, tensor))
            groups.setdefault((muon, share, decay), []).append(tensor)
        plain, matrices = (
            [
                {"params": tensors, "share": share, "weight_decay": decay}
                for (muon, share, decay), tensors in groups.items()
                if muon == wanted
            ]
            for wanted in (False, True)
        )
        self.steppers: list[torch.optim.Optimizer] = [
            torch.optim.SGD(plain, momentum=0.9)
            if schedule.optimizer == "sgd"
            else torch.optim.AdamW(plain, betas=(0.9, 0.98), fused=True)
        ]
        if matrices:
            kind = torch.optim.Muon if half is torch.bfloat16 else Float32Muon
            self.steppers.append(kind(matrices, ns_steps=4, adjust_lr_fn="match_rms_adamw"))

    def step(self, loss: Tensor, progress: float) -> None:
        self.scaler.scale(loss).backward()
        for parameter, matrix in self.matrices:
            if parameter.grad is not None:
                parameter.grad = parameter.grad.contiguous(memory_format=torch.channels_last)
                matrix.grad = _as_matrix(parameter.grad)
        for stepper in self.steppers:
            self.scaler.unscale_(stepper)
        nn.utils.clip_grad_norm_(self.parameters, MAX_GRADIENT_NORM, foreach=True)
        for stepper in self.steppers:
            for group in stepper.param_groups:
                group["lr"] = group["share"] * learning_rate(self.schedule, progress)
            self.scaler.step(stepper)
        self.scaler.update()
        for parameter in self.parameters:
            parameter.grad = None

    def state_dict(self) -> list[dict[str, Any]]:
        return [self.scaler.state_dict(), *(stepper.state_dict() for stepper in self.steppers)]

    def load_state_dict(self, states: list[dict[str, Any]]) -> None:
        if states[0]:
            self.scaler.load_state_dict(states[0])
        for stepper, state in zip(self.steppers, states[1:], strict=True):
            stepper.load_state_dict(state)
