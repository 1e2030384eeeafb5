"""The papers' equations, transcribed directly in float64."""

import numpy as np
from scipy.special import logsumexp, softmax

from skspk import UBM


def parameters(ubm):
    return ubm.weights_, ubm.means_, ubm.covariances_


def log_joint(frames, weights, means, variances):
    frames = np.asarray(frames, np.float64)
    squares = [(frames - m) ** 2 @ (1 / v) for m, v in zip(means, variances, strict=True)]
    return np.log(weights) - (np.log(2 * np.pi * variances).sum(axis=1) + np.array(squares).T) / 2


def posteriors(frames, *model):
    return softmax(log_joint(frames, *model), axis=1)


def log_likelihoods(frames, *model):
    return logsumexp(log_joint(frames, *model), axis=1)


def moments(frames, *model):
    """Counts, and maximum-likelihood means and variances."""
    frames, gamma = np.asarray(frames, np.float64), posteriors(frames, *model)
    counts = gamma.sum(axis=0)
    shares = gamma / np.maximum(counts, 1e-300)
    means = shares.T @ frames
    variances = [own @ (frames - mean) ** 2 for own, mean in zip(shares.T, means, strict=True)]
    return counts, means, np.array(variances)


def map_adapt(frames, prior, relevance, n_iter, parts):
    w0, m0, v0 = w, m, v = prior
    for _ in range(n_iter):
        n, ml_means, ml_variances = moments(frames, w, m, v)
        alpha = n / (n + relevance)
        a, squared_shift = alpha[:, None], (ml_means - m0) ** 2
        if "w" in parts:
            w = alpha * n / len(frames) + (1 - alpha) * w0
            w /= w.sum()
        if "m" in parts:
            m = a * ml_means + (1 - a) * m0
        if "v" in parts and "m" in parts:
            v = a * ml_variances + (1 - a) * v0 + a * (1 - a) * squared_shift
        elif "v" in parts:
            v = a * (ml_variances + squared_shift) + (1 - a) * v0
    return w, m, v


def score(frames, speaker, ubm, n_top=None):
    return log_ratios(frames, speaker, ubm, n_top).mean()


def log_ratios(frames, speaker, ubm, n_top):
    above, below = log_joint(frames, *speaker), log_joint(frames, *ubm)
    top = np.argsort(-below, axis=1)[:, :n_top]
    above, below = (logsumexp(np.take_along_axis(x, top, 1), axis=1) for x in (above, below))
    return above - below


def random_ubm(n_components, n_features, seed=0, spread=1.0, offset=0.0, scale=1.0):
    rng = np.random.default_rng(seed)
    ubm = UBM(n_components, random_state=seed)
    ubm.weights_ = rng.dirichlet(np.full(n_components, 5.0))
    ubm.means_ = rng.normal(0, spread, (n_components, n_features)) * scale + offset
    ubm.covariances_ = rng.uniform(0.5, 1.5, (n_components, n_features)) * scale**2
    return ubm


def speak(ubm, n_frames, seed):
    """Frames of a speaker who has their own weights, and means near the UBM's."""
    rng = np.random.default_rng(seed)
    stds = np.sqrt(ubm.covariances_)
    means = ubm.means_ + 0.5 * stds * rng.standard_normal(stds.shape)
    chosen = rng.choice(len(means), n_frames, p=rng.dirichlet(np.full(len(means), 3.0)))
    return rng.normal(means[chosen], stds[chosen])


# Geometries that defeat a plain float32 expansion of the Gaussian.
GEOMETRIES = {
    "plain": {},
    "offset": {"offset": 1e4},
    "scales": {"scale": np.logspace(-6, 6, 7)},
    "offset and scales": {"offset": 1e4, "scale": np.logspace(-3, 3, 7)},
    "far apart": {"spread": 1e3},
}


def draw_vectors(n_speakers, n_each, n_features=20):
    """Vectors and their speakers. A few directions of session noise swamp the voices."""
    rng = np.random.default_rng(0)
    speakers = np.repeat(np.arange(n_speakers), n_each)
    sessions = 1.5 * rng.normal(size=(4, n_features))
    voices = 3 + rng.normal(size=(n_speakers, n_features))
    noise = 0.6 * rng.normal(size=(len(speakers), n_features))
    return voices[speakers] + noise + rng.normal(size=(len(speakers), 4)) @ sessions, speakers
