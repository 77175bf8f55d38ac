"""Fit the estimator's three layers, by Adam with dropout."""

from itertools import pairwise

import numpy as np

WIDTHS = (256, 128)
BATCH = 256
STEP = 2e-3
DECAY = 0.1
INPUT_DROPOUT = 0.1
HUBER = 0.25
NARROWBAND_WEIGHT = 0.3


def fit(inputs, targets, epochs, rng):
    """Weights and biases in turn. The last target is 0 or 1, and NaN targets are ignored."""
    mean, spread = inputs.mean(axis=0), inputs.std(axis=0) + 1e-3
    inputs = (inputs - mean) / spread
    parameters = []
    for shape in pairwise((inputs.shape[1], *WIDTHS, targets.shape[1])):
        weights = rng.standard_normal(shape, np.float32) * (0.5 / shape[0]) ** 0.5
        parameters += [weights, np.zeros(shape[1], np.float32)]
    moments = [(np.zeros_like(each), np.zeros_like(each)) for each in parameters]
    steps = epochs * len(inputs) // BATCH
    kept = (rng.random((16 * BATCH, inputs.shape[1])) > INPUT_DROPOUT) / (1 - INPUT_DROPOUT)
    kept = kept.astype(np.float32)
    for step in range(steps):
        rows, first = rng.integers(len(inputs), size=BATCH), rng.integers(len(kept) - BATCH)
        gradients = _gradients(
            parameters, inputs[rows] * kept[first : first + BATCH], targets[rows]
        )
        size = STEP * min((step + 1) / 500, 1 - step / steps)
        for each, gradient, (drift, square) in zip(parameters, gradients, moments, strict=True):
            drift += 0.1 * (gradient - drift)
            # The constant keeps idle units' moments out of the slow subnormal range.
            square += 0.01 * (gradient**2 + 1e-16 - square)
            each -= size * (drift / np.sqrt(square) + DECAY * each)
    parameters[0] /= spread[:, None]
    parameters[1] -= mean @ parameters[0]
    return parameters


def _gradients(parameters, inputs, targets):
    """Of a Huber loss on the severities, and a logistic loss on the last output."""
    layers = [inputs]
    for weights, bias in zip(parameters[:-2:2], parameters[1:-2:2], strict=True):
        layers.append(np.maximum(layers[-1] @ weights + bias, 0))
    outputs = layers[-1] @ parameters[-2] + parameters[-1]
    errors = np.clip(outputs - targets, -HUBER, HUBER)
    errors[(targets == 0) & (outputs < 0)] = 0  # The estimator clips these to 0.
    errors[:, -1] = NARROWBAND_WEIGHT * (0.5 + 0.5 * np.tanh(outputs[:, -1] / 2) - targets[:, -1])
    errors = np.nan_to_num(errors) / len(inputs)
    gradients = []
    for index in reversed(range(len(layers))):
        gradients = [layers[index].T @ errors + 1e-20, errors.sum(axis=0), *gradients]
        if index:
            errors = errors @ parameters[2 * index].T * (layers[index] > 0)
    return gradients
