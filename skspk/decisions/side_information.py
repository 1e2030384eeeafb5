"""Where strangers score in a trial, as told by its quality measures and by what its sides share."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import lsq_linear, minimize

from skspk.decisions.quality import Quality
from skspk.gmm.mixture import Array

_ANCHOR_RATE = 0.01
# The shares of enrolments that are ordinary, in their own score and against their changed voice.
_ORDINARY = (0.5, 0.8)
# The same, and in repetition, for a verifier that will meet only speech like its trials'.
_ORDINARY_IN_DOMAIN = 0.97
# A channel is poor beyond most unaltered recordings', and no poorer than nearly any simulated.
_GOOD_CHANNEL, _WORST_CHANNEL = 0.15, 0.03
# With a larger lift for wording, a weak system would reject a speaker's own pass phrase.
_MOST_OF_SEPARATION = 0.75


class Trials(NamedTuple):
    """A row for each trial. ``tests`` and ``speakers`` hold the two sides' `Quality`."""

    scores: Array
    is_target: NDArray[np.bool_]
    tests: Array
    speakers: Array
    repetition: Array
    #: Whether the speech is as it was recorded, in no simulated channel.
    is_unaltered: NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class SideInformation:
    """Predicts the score that 1% of strangers reach: their mean, their spread, and a lift.

    The lift allows for what no simulated channel shows, so its weights are not fitted.
    """

    good_channel: Array
    worst_loss: Array
    #: The median of enrolments' scores against themselves, and against their changed voices.
    usual: Array
    #: The most that those two are in an ordinary enrolment.
    ordinary: Array
    #: The weights of `_terms` in the strangers' mean.
    mean_weights: Array
    #: Those of its first two in the distance from that mean to the score that 1% reach.
    spread_weights: Array
    # So much speech counts for as much as the usual values of the two scores.
    prior_seconds: float = 5
    # Longer sides than this, by their geometric mean, tell strangers apart no better.
    long_seconds: float = 6.5
    # The lift for each unit by which those two scores exceed the ordinary.
    self_weights: tuple[float, ...] = (0.3, 2.5)
    # Between its two values, each of these raises the lift by so many spreads of long trials.
    repetition_ramp: tuple[float, float, float] = (0.045, 0.07, 0.65)
    wording_ramp: tuple[float, float, float] = (0.5, 1.5, 1.7)
    # A trial that is this far below the 1% is no nearer to passing for what its sides share.
    clear_reject: float = -0.4

    def normalize(
        self,
        scores: Array,
        tests: Array,
        speakers: Array,
        repetition: Array,
        wording: Array | float,
    ) -> Array:
        """How far each score is above that of 1% of strangers. The arguments' rows broadcast."""
        terms = self._terms(tests, speakers)
        spread = terms[..., :2] @ self.spread_weights
        lift = self._lift(speakers, repetition, wording)
        margin = scores - terms @ self.mean_weights - spread - lift
        # Between two Gaussians, the log-likelihood ratio's slope falls with the variance.
        return margin * self.spread_weights[0] / spread**2

    def within(self, separation: float) -> "SideInformation":
        """Bound the lift for wording by how far targets score above strangers."""
        low, high, most = self.wording_ramp
        most = np.clip(_MOST_OF_SEPARATION * separation / self.spread_weights[0], 0, most)
        return replace(self, wording_ramp=(low, high, float(most)))

    def _terms(self, tests: Array, speakers: Array) -> Array:
        """1; the brevity; the band and the fidelity that both have lost; the changed voice."""
        test, speaker = Quality.of(tests), Quality.of(speakers)
        seconds = np.sqrt(np.maximum(test.seconds * speaker.seconds, 0.01))
        brevity = np.maximum(1 / seconds - 1 / self.long_seconds, 0)
        loss = self.good_channel - np.maximum(test.channel, speaker.channel)
        band, fidelity = np.moveaxis(loss.clip(0, self.worst_loss), -1, 0)
        changed = self._self_scores(speakers)[..., 1]
        return np.stack(np.broadcast_arrays(1, brevity, band, fidelity, changed), axis=-1)

    def _self_scores(self, speakers: Array) -> Array:
        """The two scores, drawn the nearer to the usual ones, the less speech they are from."""
        quality = Quality.of(speakers)
        seconds, share = quality.seconds[..., None], quality.self_scored
        excess = seconds * (quality.self_scores - share * self.usual)
        return self.usual + excess / np.maximum(seconds * share + self.prior_seconds, 1e-9)

    def _lift(self, speakers: Array, repetition: Array, wording: Any) -> Array:
        unusual = np.maximum(self._self_scores(speakers) - self.ordinary, 0) @ self.self_weights
        ramps = (repetition, self.repetition_ramp), (wording, self.wording_ramp)
        first, second = (np.interp(x, (low, high), (0, most)) for x, (low, high, most) in ramps)
        return unusual + self.spread_weights[0] * (first + second)


def fit_side_information(trials: Trials, is_general: bool) -> SideInformation:
    """Fit the mean to all the strangers' trials, and the spread to the unaltered ones.

    How an enrolment matches itself differs by voice as well, so heeding it costs accuracy. Unless
    the verifier ``is_general``, and will meet other speech than this, only gross cases are heeded.
    """
    strangers: list[NDArray] = [column[~trials.is_target] for column in trials]
    scores, _, tests, speakers, repetition, is_unaltered = strangers
    quality = Quality.of(speakers)
    good = np.quantile(quality.channel[is_unaltered], _GOOD_CHANNEL, axis=0)
    worst = np.maximum(good - np.quantile(quality.channel, _WORST_CHANNEL, axis=0), 0)
    pairs = zip(quality.self_scores.T, quality.self_scored.T, strict=True)
    usual = np.array([np.median(x[n > 0] / n[n > 0]) if n.any() else 0 for x, n in pairs])
    model = SideInformation(good, worst, usual, usual, np.zeros(5), np.zeros(2))
    shares = _ORDINARY if is_general else [_ORDINARY_IN_DOMAIN] * 2
    counts = (quality.self_scored > 0) & (is_general | is_unaltered[:, None])
    columns = zip(model._self_scores(speakers).T, counts.T, shares, strict=True)
    ordinary = np.array([np.quantile(x[own], q) if own.any() else 0 for x, own, q in columns])
    if not is_general:
        low, high, most = model.repetition_ramp
        start = max(low, float(np.quantile(repetition[is_unaltered], _ORDINARY_IN_DOMAIN)))
        model = replace(model, repetition_ramp=(start, start + high - low, most))

    # A poor channel, or a changed voice that scores high, may only make the verifier more cautious.
    terms, least = model._terms(tests, speakers), [-np.inf, -np.inf, 0, 0, 0]
    terms[:, -1] *= is_general
    # The added rows hold at zero the weight of a term that never varies.
    problem = np.vstack([terms, 1e-3 * np.eye(5)]), np.append(scores, np.zeros(5))
    mean_weights = lsq_linear(*problem, (least, np.inf), method="bvls").x
    # A score that no trial had is given no weight.
    self_weights = tuple(np.multiply(model.self_weights, counts.any(axis=0)).tolist())
    model = replace(model, ordinary=ordinary, mean_weights=mean_weights, self_weights=self_weights)
    above_mean, terms = (scores - terms @ mean_weights)[is_unaltered], terms[is_unaltered, :2]
    speakers, repetition, unit = speakers[is_unaltered], repetition[is_unaltered], scores.std() or 1

    def pinball_loss(weights: Array) -> float:
        """Its minimum is the quantile regression."""
        lift = replace(model, spread_weights=unit * weights)._lift(speakers, repetition, 0)
        errors = (above_mean - lift) / unit - terms @ weights
        return np.mean(np.maximum(errors, 0) / _ANCHOR_RATE - errors)

    found = minimize(pinball_loss, (1, 1), method="Nelder-Mead", bounds=[(0.1, None), (0, None)])
    targets = trials.scores[trials.is_target & trials.is_unaltered]
    separation = np.median(targets) - np.median(scores[is_unaltered])
    return replace(model, spread_weights=unit * found.x).within(separation)
