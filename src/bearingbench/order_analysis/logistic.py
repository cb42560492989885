"""Logistic regression with sign constraints on the weights."""

import numpy as np

Bounds = tuple[float, float]
NONNEGATIVE, UNBOUNDED, NONPOSITIVE = (0.0, np.inf), (-np.inf, np.inf), (-np.inf, 0.0)

_SINGLE_CLASS_LOGIT = 10.0


def fit_logistic(
    features: np.ndarray,
    labels: np.ndarray,
    bounds: dict[int, Bounds],
    penalty: float,
    prior: np.ndarray | None = None,
) -> np.ndarray:
    """Return one weight per column, then the bias. Columns absent from `bounds` get weight 0.

    `penalty` is the L2 coefficient of the standardized weights, relative to the mean loss. It
    shrinks them toward 0, or toward `prior`, which is also the result if `labels` has one class.
    """
    from scipy.optimize import minimize  # A slow import that scoring does not need.

    weights = np.zeros(features.shape[1] + 1)
    if labels.all() or not labels.any():
        if prior is not None:
            return prior
        weights[-1] = _SINGLE_CLASS_LOGIT if labels.any() else -_SINGLE_CLASS_LOGIT
        return weights
    columns = list(bounds)
    selected = features[:, columns].astype(np.float64)
    mean, deviation = selected.mean(axis=0), selected.std(axis=0) + 1e-6
    inputs = np.column_stack([(selected - mean) / deviation, np.ones(len(selected))])
    penalties = np.append(np.full(len(columns), penalty), 0)
    targets = labels.astype(np.float64)
    initial = np.append((weights if prior is None else prior)[columns] * deviation, 0)

    def compute_loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        logits = inputs @ parameters
        softplus = np.logaddexp(0, logits)
        errors = np.exp(logits - softplus) - targets
        offsets = parameters - initial
        loss = np.mean(softplus - targets * logits) + penalties @ offsets**2 / 2
        return loss, errors @ inputs / len(inputs) + penalties * offsets

    limits = [*bounds.values(), UNBOUNDED]
    result = minimize(
        compute_loss_and_gradient, initial, jac=True, method="L-BFGS-B", bounds=limits
    )
    weights[columns] = result.x[:-1] / deviation
    weights[-1] = result.x[-1] - weights[columns] @ mean
    return weights


def compute_logits(features: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Apply one result of `fit_logistic`, or several stacked as columns."""
    return features @ weights[:-1] + weights[-1]
