"""Segments drawn around known speakers, with noise far longer than the speakers' own vectors."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import adjusted_rand_score

from skspk.gmm import speaker_hmm
from skspk.gmm.speaker_hmm import Clustering, Pairs, guess_speakers


def test_posteriors_match_a_sum_over_every_path():
    rng = np.random.default_rng(0)
    fits, priors, expected = rng.normal(0, 3, (5, 3)), rng.dirichlet(np.ones(3)), np.zeros((5, 3))
    steps = 0.8 * np.eye(3) + 0.2 * priors
    for path in map(np.array, itertools.product(range(3), repeat=5)):
        chance = priors[path[0]] * steps[path[:-1], path[1:]].prod()
        expected[range(5), path] += chance * np.exp(fits[range(5), path].sum())
    speaker_hmm._posteriors(fits, priors, 0.8, found := np.empty_like(fits))
    assert_allclose(found, expected / expected.sum(axis=1, keepdims=True))


def cluster(n_speakers, shared=0.0, given=None):
    rng = np.random.default_rng(n_speakers)
    truth = np.tile(np.arange(n_speakers), 3).repeat(8)
    vectors = rng.normal(size=(n_speakers, 2000))[truth] + shared * rng.normal(size=2000)
    vectors += rng.normal(0, 3, vectors.shape)
    products, seconds = vectors @ vectors.T, np.full(len(truth), 0.5)
    weights = 0.25 * (1 - np.eye(len(truth)))
    guess = guess_speakers(products, seconds, True, max(given or 1, n_speakers))
    pairs = Pairs(weights * products, weights, seconds)
    return truth, Clustering(0.6, 4, given).find_speakers(pairs, guess, 0.95)[0].argmax(axis=1)


@pytest.mark.parametrize("shared", [0, 1])
@pytest.mark.parametrize("n_speakers", [1, 2, 5, 20])
def test_speakers_are_counted_whatever_they_share(n_speakers, shared):
    assert adjusted_rand_score(*cluster(n_speakers, shared)) == 1


def test_a_given_count_is_kept():
    assert len(set(cluster(5, given=3)[1])) == 3


def test_the_speakers_of_many_parts_are_linked():
    rng = np.random.default_rng(0)
    truth, seconds = rng.integers(6, size=40), rng.uniform(5, 60, 40)
    vectors = rng.normal(size=(6, 500))[truth] + rng.normal(0, 0.5, (40, 500))
    weights = np.outer(seconds, seconds)
    labels = Clustering(0.5, 4).link(Pairs(weights * (vectors @ vectors.T), weights, seconds))
    assert adjusted_rand_score(truth, labels) == 1
    assert set(labels) == set(range(6))
