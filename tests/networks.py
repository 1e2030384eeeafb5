"""Tiny ONNX networks with the interface of a speaker network."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

node = helper.make_node


def constant(name, values, dtype=np.float32):
    return numpy_helper.from_array(np.asarray(values, dtype), name)


def make_model(nodes, weights=(), *, shape=("N", "T", 80), names=("x", "y"), **metadata):
    """A model from ``x`` to ``y``. Metadata of ``None`` is left out."""
    ends = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, sizes)]
        for name, sizes in zip(names, [shape, None], strict=True)
    ]
    nodes = [node("Identity", [names[0]], ["in"]), *nodes, node("Identity", ["out"], [names[1]])]
    graph = helper.make_graph(nodes, "tiny", *ends, weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    metadata = {"framework": "3d-speaker"} | metadata
    helper.set_model_props(model, {k: str(v) for k, v in metadata.items() if v is not None})
    return model


def projection(n_bands=80, seed=0):
    return np.random.default_rng(seed).normal(size=(n_bands, 24)).astype(np.float32) / n_bands


def tiny_network(n_bands=80, seed=0, **options):
    """The mean over time of ``abs(bands @ projection())``."""
    nodes = [
        node("MatMul", ["in", "w"], ["projected"]),
        node("Abs", ["projected"], ["size"]),
        node("ReduceMean", ["size"], ["out"], axes=[1], keepdims=0),
    ]
    weights = [constant("w", projection(n_bands, seed))]
    return make_model(nodes, weights, **{"shape": ("N", "T", n_bands)} | options)


def masked_network(kernel=1):
    """One of CAM++'s layers, with segments of ten frames."""
    rng = np.random.default_rng(0)
    pooling = {"kernel_shape": [10], "strides": [10], "ceil_mode": 1, "count_include_pad": 1}
    convolving = {"kernel_shape": [kernel], "pads": [kernel // 2] * 2}
    nodes = [
        node("Transpose", ["in"], ["h"], perm=[0, 2, 1]),
        node("ReduceMean", ["h"], ["mean"], axes=[-1], keepdims=1),
        node("AveragePool", ["h"], ["pooled"], **pooling),
        node("Unsqueeze", ["pooled", "last"], ["column"]),
        node("Expand", ["column", "ten"], ["repeated"]),
        node("Reshape", ["repeated", "flat"], ["long"]),
        node("Shape", ["h"], ["shape"]),
        node("Gather", ["shape", "last"], ["length"]),
        node("Slice", ["long", "zero", "length", "last"], ["stretched"]),
        node("Add", ["mean", "stretched"], ["context"]),
        node("Conv", ["context", "w1", "b1"], ["hidden"], **convolving),
        node("Relu", ["hidden"], ["active"]),
        node("Conv", ["active", "w2"], ["odds"], kernel_shape=[1]),
        node("Sigmoid", ["odds"], ["mask"]),
        node("Mul", ["h", "mask"], ["masked"]),
        node("ReduceMean", ["masked"], ["out"], axes=[2], keepdims=0),
    ]
    sizes = {"w1": (8, 80, kernel), "b1": 8, "w2": (80, 8, 1)}
    indices = {"last": [-1], "zero": [0], "ten": [10], "flat": [0, 0, -1]}
    weights = [constant(name, rng.normal(size=size) / 3) for name, size in sizes.items()]
    return make_model(nodes, weights + [constant(k, v, np.int64) for k, v in indices.items()])
