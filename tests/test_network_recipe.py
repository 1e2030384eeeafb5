"""The default verifier with a network: what it needs, what it embeds, and what it saves."""

import io

import huggingface_hub
import numpy as np
import onnx
import pytest
from networks import constant, node, tiny_network
from numpy.testing import assert_allclose
from sklearn.base import clone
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
        small_verifier(path).set_params(pretrained=False).fit(few.data, few.target)


def test_a_bad_file_is_refused_at_once_and_a_name_waits_for_fit(path, count_calls):
    downloads = count_calls(huggingface_hub, "hf_hub_download")
    assert "'campplus'" in repr(skspk.make_verifier(network="campplus").get_params().values())
    assert not downloads
    path.write_bytes(b"not a network")
    with pytest.raises(ValueError, match="private-name"):
        skspk.make_verifier(network=path)
    with pytest.raises(FileNotFoundError, match="campplus"):
        skspk.make_verifier(network="camplus")


@pytest.mark.filterwarnings("error")
def test_the_pretrained_verifier_takes_a_network_with_no_fit_and_saves_it(test, path):
    verifier = skspk.enroll(skspk.load_pretrained(path), test.data[:2], "ann")
    scores = verifier.score_matrix(test.data[2:6])
    path.unlink()
    skspk.save(verifier, file := io.BytesIO())
    assert file.getvalue().count(TINY) == 1
    assert b"private-name" not in file.getvalue()
    assert_allclose(skspk.load(io.BytesIO(file.getvalue())).score_matrix(test.data[2:6]), scores)
    refitted = clone(verifier).fit(test.data[:2], ["ann", "ann"])
    assert_allclose(refitted.score_matrix(test.data[2:6]), scores)


def test_a_file_without_metadata_comes_as_an_embedder(test):
    bare = tiny_network(framework=None).SerializeToString()
    with pytest.raises(ValueError, match="framework"):
        skspk.load_pretrained(bare)
    told = skspk.NeuralEmbedder(bare, framework="3d-speaker")
    pair = test.data[:1], test.data[1:2]
    expected = skspk.load_pretrained(TINY).compare(*pair)
    assert_allclose(skspk.load_pretrained(told).compare(*pair), expected)
    assert_allclose(skspk.make_verifier(network=told).fit(pair[0], ["a"]).compare(*pair), expected)
    assert not hasattr(told, "network_")


@pytest.mark.slow
@pytest.mark.parametrize("offset", [0, 3])
def test_strangers_stay_out_however_closely_a_network_packs_its_embeddings(
    shared_data, benchmark_modules, offset
):
    """An offset of three times their length brings all the cosines above 0.85."""
    from benchmarks.decisions import material, trials

    model = onnx.load(file := shared_data / "networks" / "campplus.onnx")
    group = material.commands("reporting", "same")
    length = np.linalg.norm(skspk.NeuralEmbedder(file).fit().transform(group.clips[:1]))
    (output,) = model.graph.output
    model.graph.initializer.append(constant("offset", np.full(192, offset * length / 192**0.5)))
    model.graph.node.append(node("Add", [output.name, "offset"], ["moved"]))
    output.name = "moved"
    verifier = skspk.load_pretrained(model.SerializeToString()).set_params(false_accept_rate=0.01)
    few = material.Group(
        dict(list(group.enrolments.items())[:4]), group.clips[::3], group.speakers[::3]
    )
    alone = trials.run_trials(verifier, [few]).alone
    assert alone.false_accepts.percent <= 4
    assert alone.misses.events == 0
