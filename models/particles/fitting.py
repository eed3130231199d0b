"""What the two particle methods share: their contract, the device and the training loop."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Literal, NamedTuple, Protocol, cast

import numpy as np
import torch
from torch import Tensor, nn

from titerwatch.core.arrays import Picture
from titerwatch.core.errors import TiterwatchError
from titerwatch.core.slim.manifest import Detection
from titerwatch.models.particles.mixing import Cuts

METHODS = {"auto": "shapes", "shapes": "shapes", "unet": "unet"}
Batch = tuple[Tensor, Tensor]


class Lesson(NamedTuple):
    """A network that gives logits, and how to teach it."""

    network: nn.Module
    next_batch: Callable[[], Batch]
    held_out: Batch  # only watched: it decides nothing
    steps: int  # an epoch
    learning_rate: float
    weight_decay: float


class ParticleMethod(Protocol):
    NAME: Literal["shapes", "unet"]
    EPOCHS: int

    def prepare(
        self, train: Cuts, held_out: Cuts, classes: int, detection: Detection, rng: np.random.Generator
    ) -> Lesson:
        """`classes` counts the background."""


@dataclass(frozen=True)
class Fitted:
    module: nn.Module  # on the CPU; gives probabilities
    example: Picture  # some inputs
    losses: list[tuple[float, float]]  # each epoch's, in training and held out

    def __call__(self, inputs: Picture) -> Picture:
        with torch.no_grad():
            return np.asarray(self.module(torch.from_numpy(inputs)).numpy())


def particle_method(name: str) -> ParticleMethod:
    if name.lower() not in METHODS:
        raise TiterwatchError(f"unknown method {name!r} for particles: choose from {', '.join(METHODS)}")
    return cast(ParticleMethod, import_module(f"{__package__}.{METHODS[name.lower()]}"))


def teach(lesson: Lesson, epochs: int, on_epoch: Callable[[], object]) -> Fitted:
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    network = lesson.network.to(device)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=lesson.weight_decay, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, lesson.learning_rate, total_steps=epochs * lesson.steps)

    def loss_of(batch: Batch) -> Tensor:
        return nn.functional.cross_entropy(network(batch[0].to(device)), batch[1].to(device))

    losses = []
    for _ in range(epochs):
        network.train()
        total = torch.zeros((), device=device)
        for _ in range(lesson.steps):
            optimiser.zero_grad()
            (loss := loss_of(lesson.next_batch())).backward()
            optimiser.step()
            schedule.step()
            total += loss.detach()
        network.eval()
        with torch.no_grad():
            losses.append((float(total) / lesson.steps, float(loss_of(lesson.held_out))))
        on_epoch()
    return Fitted(nn.Sequential(network.cpu(), nn.Softmax(dim=1)).eval(), lesson.held_out[0][:2].numpy(), losses)
