"""The residual 1-D network of Boodaghidizaji et al. (2022): four convolutions, then four dense layers.

The paper's learning rate of 1e-8 and weight decay of 0.1 leave the weights where they started, so this
trains with AdamW on a one-cycle schedule, on standardised spectra and targets. Pooling and narrower
dense layers keep it to about a megabyte, where the paper's 4,000 neurons would take half a gigabyte.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from titerwatch.core.arrays import Floats, Integers
from titerwatch.models.parts import Fit, Network
from titerwatch.models.recipes import published

NAME = "cnn"
CHANNELS = 10
MAX_LENGTH = 512  # longer spectra are binned down to this
STEPS, BATCH = 700, 32
LEARNING_RATE, WEIGHT_DECAY = 2e-3, 0.05
NOISE = 0.1  # of the spectra's spread; added while training, so that single channels cannot be memorised
recipes = published


class Residual(nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.body = nn.Sequential(nn.Conv1d(inputs, CHANNELS, 3, padding=1, bias=False), nn.BatchNorm1d(CHANNELS))

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(self.body(x) + x)  # the first block's one channel is added to all ten


class SpectrumNet(nn.Module):
    """Takes and gives values in the data's own units; `body` works on standardised ones."""

    def __init__(self, x: Tensor, y: Tensor) -> None:
        super().__init__()
        self.x_mean = nn.Buffer(x.mean(dim=0))
        self.x_scale = float(x.std(dim=0).square().mean().sqrt()) or 1.0
        self.y_mean, self.y_scale = float(y.mean()), float(y.std()) or 1.0
        self.bin = nn.AvgPool1d(math.ceil(x.shape[1] / MAX_LENGTH))
        length = self.standardise(x[:1]).shape[2]
        pool = 2 if length >= 64 else 1
        self.body = nn.Sequential(
            *(Residual(1), nn.AvgPool1d(pool), Residual(CHANNELS), nn.AvgPool1d(pool)),
            *(Residual(CHANNELS), Residual(CHANNELS), nn.Flatten()),
            *(nn.Linear(CHANNELS * (length // pool**2), 128), nn.ReLU(), nn.Linear(128, 64), nn.ReLU()),
            *(nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 1)),
        )

    def standardise(self, x: Tensor) -> Tensor:
        binned: Tensor = self.bin(((x - self.x_mean) / self.x_scale).unsqueeze(1))
        return binned

    def forward(self, x: Tensor) -> Tensor:
        value: Tensor = self.body(self.standardise(x)) * self.y_scale + self.y_mean
        return value


def fit(views: Sequence[Floats], y: Floats, groups: Integers, seed: int) -> Fit:
    torch.manual_seed(seed)
    spectra, values = torch.from_numpy(views[0]).float(), torch.from_numpy(y).float()[:, None]
    net = SpectrumNet(spectra, values)
    inputs, targets = net.standardise(spectra), (values - net.y_mean) / net.y_scale
    optimiser = torch.optim.AdamW(net.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY, fused=True)
    steps = max(STEPS, 30 * len(y) // BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, total_steps=steps)
    for _ in range(steps):
        a, b = torch.randint(len(y), (2, BATCH))
        share = torch.rand(BATCH, 1) * 1.2 - 0.1  # spectra mix linearly, so a blend of two is a fair new sample
        blend = torch.lerp(inputs[a], inputs[b], share[:, :, None])
        guess = net.body(blend + NOISE * torch.randn_like(blend))
        optimiser.zero_grad()
        torch.autograd.backward(nn.functional.mse_loss(guess, torch.lerp(targets[a], targets[b], share)))
        optimiser.step()
        schedule.step()
    return Fit(0, Network(net.eval()))
