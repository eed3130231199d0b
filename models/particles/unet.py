"""The baseline of Goswami et al. (2021): a residual, batch-normalised U-Net that gives each pixel a class."""

from itertools import pairwise
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from titerwatch.core.slim.manifest import Detection
from titerwatch.models.particles.fitting import Batch, Lesson
from titerwatch.models.particles.mixing import MIXED, Cuts, Mixer

NAME: Literal["unet"] = "unet"
EPOCHS, STEPS, IMAGES = 30, 60, 2
WIDTHS = (16, 40, 80, 168)  # channels at each scale: 0.8 million parameters in all
HELD_OUT_IMAGES = 16


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.enter = nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs))
        self.refine = nn.Sequential(nn.Conv2d(outputs, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs))

    def forward(self, x: Tensor) -> Tensor:
        entered = torch.relu(self.enter(x))
        return torch.relu(entered + self.refine(entered))


class UNet(nn.Module):
    """From radians above the background, with sides that are multiples of eight."""

    def __init__(self, classes: int, threshold: float) -> None:
        super().__init__()
        self.gain = 1 / threshold
        self.first, self.last = Residual(1, WIDTHS[0]), nn.Conv2d(WIDTHS[0], classes, 1)
        self.encoders = nn.ModuleList(nn.Sequential(nn.MaxPool2d(2), Residual(a, b)) for a, b in pairwise(WIDTHS))
        self.enlargers = nn.ModuleList(nn.ConvTranspose2d(a, b, 2, stride=2) for a, b in pairwise(WIDTHS[::-1]))
        self.decoders = nn.ModuleList(Residual(2 * width, width) for width in WIDTHS[-2::-1])

    def forward(self, phase: Tensor) -> Tensor:
        x, finer = self.first(phase * self.gain).contiguous(memory_format=torch.channels_last), []
        for encode in self.encoders:
            finer.append(x)
            x = encode(x)
        for enlarge, decode in zip(self.enlargers, self.decoders, strict=True):
            x = decode(torch.cat([enlarge(x), finer.pop()], dim=1))
        logits: Tensor = self.last(x)
        return logits


def prepare(train: Cuts, held_out: Cuts, classes: int, detection: Detection, rng: np.random.Generator) -> Lesson:
    network, mixer = UNet(classes, detection.threshold), Mixer(train, rng)
    assert network.last.bias is not None
    network.last.bias.data[0] = 4.0  # nearly all is background; starting there saves hundreds of steps
    watched = _batch(Mixer(held_out, rng), HELD_OUT_IMAGES)
    return Lesson(network, lambda: _batch(mixer, IMAGES), watched, STEPS, 3e-3, weight_decay=0.05)


def _batch(mixer: Mixer, images: int) -> Batch:
    phases, classes = zip(*(mixer.mix() for _ in range(images)), strict=True)
    return torch.from_numpy(np.array(phases)).view(-1, 1, MIXED, MIXED), torch.from_numpy(np.array(classes)).long()
