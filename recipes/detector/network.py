"""The detector's network in PyTorch, and its training."""

from dataclasses import asdict

import numpy as np
import torch
from material import CUES, near
from torch import nn
from torch.nn import functional

from sv_gmm.frontend.detector import BLOCK_STEPS, SpeechDetector

HIDDEN, WIDTH = 96, 48
LAGS = [[1, 0, 2], [2, 0, 4], [3, 0, 6], [0, 4, 8], [0, 12, 24], [0, 2, 7]]
AHEAD = sum(lags[0] for lags in LAGS)
BATCH = 32
HOLD = 125  # Five seconds.
THRESHOLDS = (-0.75, 2.0)  # Chosen on the held-out sounds and the tuning sets.


class Network(nn.Module):
    def __init__(self, cues):
        """`cues` is a sample, by which to centre and scale. The last cue is 1 if audible."""
        super().__init__()
        audible = cues[cues[..., -1] > 0]
        self.mean = functional.pad(audible.mean(dim=0)[:-1], (0, 1))
        # Neighbouring bands say much the same, and partly whitening them speeds learning.
        scale = 1 / audible.std(dim=0).clamp(min=0.05)
        variances, axes = torch.linalg.eigh(torch.cov((audible * scale).T))
        self.standard = scale[:, None] * (axes * (variances + 0.3) ** -0.5) @ axes.T
        self.standard[-1] = torch.eye(len(scale))[-1]
        self.first = nn.Linear(len(scale), HIDDEN, bias=False)
        self.second = nn.Linear(HIDDEN, WIDTH, bias=False)
        self.layers = nn.ModuleList(
            nn.Linear(len(lags) * WIDTH, WIDTH, bias=False) for lags in LAGS
        )
        self.last = nn.Linear(WIDTH, BLOCK_STEPS + 1, bias=False)

    @torch.autocast("cpu")
    def forward(self, cues):
        cues = torch.addcmul(cues, cues[..., -1:], -self.mean)
        hidden = self.second(torch.relu(cues @ (self.standard @ self.first.weight.T)))
        for layer, lags in zip(self.layers, LAGS, strict=True):
            taps = [
                functional.pad(hidden, (0, 0, 0, 0, lag, -lag)) if lag else hidden for lag in lags
            ]
            hidden = taps[0] + torch.relu(layer(torch.cat(taps, dim=-1)))
        return self.last(hidden)[AHEAD:].float()

    def detector(self):
        first = self.standard @ self.first.weight.T
        first[-1] -= self.mean @ first
        weights = {
            "first": first,
            "second": self.second.weight.T,
            "layers": torch.stack([layer.weight.T for layer in self.layers]),
            "last": self.last.weight.T,
        }
        return SpeechDetector(
            **asdict(CUES),
            **{name: each.detach().contiguous().numpy() for name, each in weights.items()},
            lags=np.array(LAGS),
            thresholds=np.array(THRESHOLDS, np.float32),
            hold=np.array(HOLD),
        )


def losses(scores, labels):
    """Of each step's score; of being sure in each block; and of being sure in each scene."""
    labels = labels[: len(scores) * BLOCK_STEPS]
    spoken = torch.from_numpy(labels.any(axis=0))
    steps = scores[..., :-1].transpose(1, 2).flatten(0, 1)
    truth = torch.from_numpy(labels).float()
    by_step = functional.binary_cross_entropy_with_logits(steps, truth, 0.2 + 1.4 * spoken)

    sure, blocks = scores[..., -1], labels.reshape(len(scores), BLOCK_STEPS, -1).any(axis=1)
    inside, around = torch.from_numpy(blocks), torch.from_numpy(near(blocks, AHEAD))
    by_block = functional.binary_cross_entropy_with_logits(
        sure, 1.0 * inside, 1.0 * (inside | ~around)
    )

    # One sure moment lets a whole clip in, so the surest counts. In speech, one should come soon.
    heard = inside.cumsum(dim=0)
    enough = heard[-1] >= 6
    early, ever = (sure.masked_fill(~inside | (heard > n), -30).amax(dim=0) for n in (8, len(sure)))
    missed = (0.3 * functional.softplus(-early) + functional.softplus(-ever)) * enough
    mistaken = functional.softplus(sure.amax(dim=0)) * ~spoken
    return torch.stack([by_step, 0.3 * by_block, 0.5 * (missed + mistaken).mean()])


def train(mixer, updates):
    torch.manual_seed(0)
    network = Network(torch.from_numpy(mixer.batch(8 * BATCH)[0]))
    inner = [each for each in network.parameters() if each is not network.last.weight]
    optimisers = [
        torch.optim.Muon(inner, lr=0.007, weight_decay=0.03),
        torch.optim.AdamW(network.last.parameters(), lr=0.003),
    ]
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(each, lambda n: min((n + 1) / 50, 1 - n / updates))
        for each in optimisers
    ]
    recent = torch.zeros(3)
    for update in range(1, updates + 1):
        cues, labels = mixer.batch(BATCH)
        parts = losses(network(torch.from_numpy(cues)), labels)
        network.zero_grad()
        parts.sum().backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        for each in (*optimisers, *schedules):
            each.step()
        recent += parts.detach()
        if update % 250 == 0:
            print(f"update {update}: losses {(recent / 250).numpy().round(4)}", flush=True)
            recent.zero_()
    return network.detector()
