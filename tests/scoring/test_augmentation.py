from typing import ClassVar

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline

from skspk import UBM, Augmenter, CepstralFeatures, MAPAdaptedGMM, load, save
from skspk.datasets import RandomChannel, make_voices
from skspk.scoring.routing import STANDARD_METADATA


class Witness(MAPAdaptedGMM):
    __metadata_request__fit: ClassVar = dict.fromkeys(STANDARD_METADATA, True)

    def fit(self, X, y, speakers=None, sessions=None, origins=None, channels=None):
        self.seen_ = X, y, speakers, sessions, origins, channels
        return super().fit(X, y)


def augment(model, X, y, simulator, seconds=6000, **metadata):
    system = make_pipeline(CepstralFeatures(), model)
    augmenter = Augmenter(
        system, background_seconds=0, simulator=simulator, simulated_seconds=seconds
    )
    return augmenter.fit(X, y, **metadata)


@pytest.fixture(scope="module")
def voices():
    return make_voices(2, n_background=3, sample_rate=16000)


@pytest.mark.parametrize("seconds", [20, 6000])
def test_channel_copies_are_new_sessions_of_the_background_speakers(voices, seconds):
    names = {"speakers": voices.speaker, "sessions": voices.session}
    fitted = augment(Witness(UBM(2)), voices.data, voices.target, RandomChannel(), seconds, **names)
    _, y, speakers, sessions, origins, channels = fitted.estimator_[-1].seen_
    copies, is_background = slice(len(voices.data), None), voices.role == "background"
    assert len(y[copies]) == min(seconds // 4, 2 * is_background.sum())
    assert is_background[origins[copies]].all()
    assert set(y[copies].astype(int)) == {-1}
    assert speakers[copies].tolist() == voices.speaker[origins[copies]].astype(str).tolist()
    assert not set(sessions[copies]) & set(sessions[: copies.start])
    assert set(channels[: copies.start]) == {"-1"}
    for channel in set(channels[copies]):
        assert len(set(origins[channels == channel])) == np.sum(channels == channel) <= 7
        assert len(set(speakers[channels == channel])) > 1


def test_an_excerpt_finds_the_speech_among_silence(voices):
    X = [(np.pad(samples, 20 * rate), rate) for samples, rate in voices.data[:4]]
    frames = augment(Witness(UBM(2)), X, [-1] * 4, RandomChannel()).estimator_[-1].seen_[0]
    assert len(frames) == 12
    assert min(map(len, frames)) > 100


def test_the_simulator_is_saved_without_its_noises(voices, tmp_path):
    simulator = RandomChannel(noises=list(voices.data[:1]), random_state=3)
    save(augment(MAPAdaptedGMM(UBM(2)), voices.data, voices.target, simulator, 20), tmp_path / "a")
    loaded = load(tmp_path / "a").simulator
    assert (loaded.random_state, loaded.noises) == (3, None)
