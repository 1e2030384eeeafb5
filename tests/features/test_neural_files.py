"""Network files: which are refused, how they are rewritten, and how known ones are fetched."""

import hashlib
import sys

import huggingface_hub
import numpy as np
import onnx
import pytest
from networks import constant, make_model, masked_network, node, projection, tiny_network
from numpy.testing import assert_allclose
from onnx import helper
from scipy.special import expit

import skspk
from skspk import NeuralEmbedder
from skspk.features.neural import sources
from skspk.features.neural.filter_bank import trained_filter_bank
from skspk.features.neural.network import Network

TINY = tiny_network().SerializeToString()
MEAN = node("ReduceMean", ["in"], ["mean"], axes=[1], keepdims=0)


def outside_weights():
    tensor = constant("w", projection())
    onnx.external_data_helper.set_external_data(tensor, "weights.bin")
    tensor.ClearField("raw_data")
    return tensor


def with_outside_file(place):
    product = [MEAN, node("MatMul", ["mean", "w"], ["out"])]
    inline = node("Constant", [], ["w"], value=outside_weights())
    if place == "initializer":
        return make_model(product, [outside_weights()])
    if place == "attribute":
        return make_model([inline, *product])
    if place == "sparse":
        model = make_model(product)
        model.graph.sparse_initializer.add(values=outside_weights())
        return model
    if place == "sub-graph":
        result = helper.make_tensor_value_info("w", onnx.TensorProto.FLOAT, None)
        branch = helper.make_graph([inline], "branch", [], [result])
        choice = node("If", ["yes"], ["w"], then_branch=branch, else_branch=branch)
        return make_model([choice, *product], [constant("yes", True, bool)])
    model = make_model([node("Weights", [], ["w"], domain="own"), *product])
    model.functions.append(helper.make_function("own", "Weights", [], ["w"], [inline], []))
    return model


@pytest.mark.parametrize("place", ["initializer", "attribute", "sparse", "sub-graph", "function"])
def test_a_network_that_refers_to_outside_files_is_refused(place, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    projection().tofile("weights.bin")
    (tmp_path / "net.onnx").write_bytes(with_outside_file(place).SerializeToString())
    with pytest.raises(ValueError, match=r"net.onnx.*outside file, 'weights.bin'"):
        NeuralEmbedder("net.onnx").fit()


def test_a_saved_network_is_checked_again(tmp_path, voices):
    embedder = NeuralEmbedder(TINY).fit()
    content = np.frombuffer(with_outside_file("function").SerializeToString(), np.uint8)
    embedder.model = embedder.network_ = content
    skspk.save(embedder, tmp_path / "system.skspk")
    with pytest.raises(ValueError, match="outside file"):
        skspk.load(tmp_path / "system.skspk").transform(voices.data[:1])


def test_a_saved_file_cannot_pass_off_a_path_as_its_network(tmp_path, voices):
    (tmp_path / "net.onnx").write_bytes(TINY)
    embedder = NeuralEmbedder(TINY)
    embedder.network_ = str(tmp_path / "net.onnx")
    with pytest.raises(TypeError, match="bytes of an ONNX file"):
        embedder.transform(voices.data[:1])


def after_mean(*nodes, weights=()):
    return make_model([MEAN, *nodes], weights)


def like_nemos():
    model = tiny_network(shape=("N", 80, "T"), names=("audio_signal", "embs"), framework=None)
    model.graph.input.append(helper.make_tensor_value_info("length", onnx.TensorProto.INT64, ["N"]))
    return model


REFUSED = {
    "no ONNX file": b"",
    "no ONNX file, or it is truncated": TINY[:-100],
    "no speaker network.*1x3x224x224": tiny_network(shape=(1, 3, 224, 224)),
    "no speaker network.*Nx200x80": tiny_network(shape=("N", 200, 80)),
    "no speaker network.*Nx80xT": tiny_network(shape=("N", 80, "T")),
    r"shape \(1, 32, 80\)": make_model([node("Relu", ["in"], ["out"])]),
    "one size": make_model([node("Flatten", ["in"], ["out"])]),
    "changes with the sound": after_mean(node("Sub", ["mean", "mean"], ["out"])),
    "NaN": after_mean(node("Log", ["mean"], ["out"])),
    "cannot load": after_mean(node("Unheard", ["mean"], ["out"])),
    "outside file": after_mean(node("EPContext", ["mean"], ["out"], domain="com.microsoft")),
    "48 frames failed": make_model(
        [node("Reshape", ["in", "to"], ["out"])], [constant("to", [1, 32 * 80], np.int64)]
    ),
    "Pass framework=": tiny_network(framework=None),
    "trained by 'nemo'": tiny_network(framework="nemo"),
    "normalised by 'per_feature'": tiny_network(feature_normalize_type="per_feature"),
    "40 bands.*Pass network_rate=": tiny_network(40, framework=None, names=("feats", "embs")),
    "64 bands.*Pass network_rate=": tiny_network(64),
    "NeMo's networks do, and those are not supported": like_nemos(),
    "sample rate, 'fast'": tiny_network(sample_rate="fast"),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_an_unusable_file_is_refused_with_the_cause(cause, tmp_path, capfd):
    model = REFUSED[cause]
    (tmp_path / "net.onnx").write_bytes(
        model if type(model) is bytes else model.SerializeToString()
    )
    with pytest.raises(ValueError, match=f"Cannot use the network .*net.onnx: .*{cause}"):
        NeuralEmbedder(tmp_path / "net.onnx").fit()
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("model", "settings", "error", "cause"),
    [
        ("camplus", {}, FileNotFoundError, "camplus.*known names, 'campplus' and"),
        (None, {}, TypeError, "not NoneType"),
        (TINY, {"framework": "wespeaker"}, ValueError, "says '3d-speaker', against framework="),
        (TINY, {"network_rate": 16}, ValueError, "network_rate"),
    ],
    ids=["name", "type", "contradiction", "rate"],
)
def test_bad_parameters_are_refused(model, settings, error, cause):
    with pytest.raises(error, match=cause):
        NeuralEmbedder(model, **settings).fit()


def test_a_network_of_few_bands_takes_the_given_rate_or_the_one_it_was_fitted_at():
    network = Network(tiny_network(40).SerializeToString())
    assert trained_filter_bank(network, None, 8000, is_fitted=False).rate == 8000
    assert trained_filter_bank(network, None, None, is_fitted=True).rate == 16000


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "skspk.features.neural.network")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(ImportError, match=r"skspk\[neural\]"):
        NeuralEmbedder(TINY).fit()


@pytest.mark.parametrize("kernel", [1, 3])
def test_a_last_shorter_segment_is_averaged_over_its_own_length(kernel):
    model = masked_network(kernel)
    network = Network(model.SerializeToString())
    w1, b1, w2 = map(onnx.numpy_helper.to_array, model.graph.initializer[:3])
    for n_frames in (30, 31, 39):
        bands = np.random.default_rng(n_frames).standard_normal((n_frames, 80), np.float32)
        segments = np.array([bands[t // 10 * 10 :][:10].mean(axis=0) for t in range(n_frames)])
        context = np.pad(segments + bands.mean(axis=0), [(kernel // 2,), (0,)])
        hidden = b1 + sum(context[k : k + n_frames] @ w1[..., k].T for k in range(kernel))
        expected = (bands * expit(hidden.clip(0) @ w2[..., 0].T)).mean(axis=0)
        assert_allclose(network.embed(bands), expected, atol=1e-5)


@pytest.fixture
def downloads(monkeypatch, tmp_path):
    """Stands in for the hub's client, and lists what it is asked for."""

    def download(repo_id, filename, *, revision):
        asked.append((repo_id, revision, filename))
        return str((tmp_path / "hub.onnx").resolve(strict=True))

    asked = []
    (tmp_path / "hub.onnx").write_bytes(TINY)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    return asked


@pytest.mark.parametrize("name", sources.KNOWN_NETWORKS)
def test_a_known_name_is_pinned_and_checked(name, downloads, monkeypatch):
    published = sources.KNOWN_NETWORKS[name]
    with pytest.raises(ValueError, match=f"SHA-256 is not {published.sha256}. Delete .*hub.onnx"):
        NeuralEmbedder(name).fit()
    ours = published._replace(sha256=hashlib.sha256(TINY).hexdigest())
    monkeypatch.setitem(sources.KNOWN_NETWORKS, name, ours)
    assert NeuralEmbedder(name).fit().network_.tobytes() == TINY
    assert downloads == [published[:3]] * 2


@pytest.mark.usefixtures("downloads")
def test_a_failed_download_says_what_to_fetch(tmp_path):
    (tmp_path / "hub.onnx").unlink()
    with pytest.raises(OSError, match=r"Get voxceleb_resnet34_LM\.onnx from .* pass its path"):
        NeuralEmbedder("wespeaker-resnet34").fit()
