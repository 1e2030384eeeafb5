"""The default verifier with a network: what it needs, what it embeds, and what it saves."""

import huggingface_hub
import numpy as np
import pytest
from networks import tiny_network
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

import skspk
from skspk.features.neural import embedder

TINY = tiny_network().SerializeToString()


@pytest.fixture
def path(tmp_path):
    (tmp_path / "private-name.onnx").write_bytes(TINY)
    return tmp_path / "private-name.onnx"


def small_verifier(network):
    """One small GMM, which has most of the say: the tiny network tells few voices apart."""
    verifier = skspk.make_verifier(32, network=network, n_channels=20)
    gmms = verifier.get_params()["estimator__gmms__estimator__estimators"]
    return verifier.set_params(
        estimator__weights=(10, 1),
        estimator__network__n_clips=10,
        estimator__gmms__background_seconds=0,
        estimator__gmms__simulated_seconds=120,
        estimator__gmms__estimator__estimators=gmms[1:2],
    )


@pytest.mark.parametrize("n_enrolled", [0, 1])
@pytest.mark.slow
def test_it_works_from_nobody_enrolled_on_and_saves_whole(voices, test, path, n_enrolled):
    ann = test.speaker[0]
    enrols = (voices.role == "enroll") & (voices.speaker == ann)
    training = voices[(voices.role == "background") | (enrols & bool(n_enrolled))]
    verifier = small_verifier(path)
    path.unlink()
    verifier.fit(training.data, training.target, speakers=training.speaker)
    assert len(verifier.classes_) == n_enrolled
    assert list(verifier.estimator_.named_estimators_) == ["network", "gmms"]

    skspk.save(verifier, file := path.with_name("verifier.skspk"))
    assert file.read_bytes().count(TINY) == 1
    assert b"private-name" not in file.read_bytes()
    loaded = skspk.load(file)
    for each in (verifier, loaded) if n_enrolled == 0 else ():
        skspk.enroll(each, voices.data[enrols], ann)
    _, scores = loaded.verify(test.data, ann, return_scores=True)
    assert_allclose(scores, verifier.score_matrix(test.data)[:, 0], atol=1e-4)
    assert roc_auc_score(test.speaker == ann, scores) > 0.8


def test_the_network_hears_only_a_few_clips_of_the_background(train, path, count_calls):
    calls = count_calls(embedder, "embed_audio")
    system = small_verifier(path).estimator.get_params()["network"].fit(train.data, train.target)
    assert len(calls) == np.sum(train.role == "enroll") + 3 * 10
    assert system.estimator_.estimator_["channelwhitener"].gains_.min() < 0.5


def test_without_other_people_it_refuses_with_the_remedy(train, path):
    few = train[np.isin(train.speaker, np.unique(train.speaker[train.role == "enroll"])[:3])]
    with pytest.raises(ValueError, match="background"):
        small_verifier(path).fit(few.data, few.target)


def test_a_bad_file_is_refused_at_once_and_a_name_waits_for_fit(path, count_calls):
    downloads = count_calls(huggingface_hub, "hf_hub_download")
    assert "'campplus'" in repr(skspk.make_verifier(network="campplus").get_params().values())
    assert not downloads
    path.write_bytes(b"not a network")
    with pytest.raises(ValueError, match="private-name"):
        skspk.make_verifier(network=path)
    with pytest.raises(FileNotFoundError, match="campplus"):
        skspk.make_verifier(network="camplus")
