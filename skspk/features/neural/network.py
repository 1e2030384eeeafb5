"""Networks in ONNX Runtime."""

import ctypes
import hashlib
import os
import weakref
from functools import lru_cache

import numpy as np
import onnx

# The runtime reads this as it is imported. Without it, it keeps a device id and reports home.
os.environ["ORT_DISABLE_TELEMETRY"] = os.environ.get("ORT_DISABLE_TELEMETRY") or "1"

import onnxruntime

from skspk._base.messages import quote, shorten
from skspk.features.neural import graph
from skspk.gmm.mixture import Array

_FEWEST_BANDS, _MOST_BANDS = 16, 256
_TRIAL_FRAMES = 32, 48
_ONLY_FATAL_LOGS = 4
_MOST_THREADS = 4  # Each count needs a session, with its own copy of the weights.

if os.environ["ORT_DISABLE_TELEMETRY"] == "1":
    # For a runtime that was imported earlier, and for Windows builds that ignore the variable.
    onnxruntime.disable_telemetry_events()

_threaded_sessions: weakref.WeakSet[onnxruntime.InferenceSession] = weakref.WeakSet()


def _abandon_sessions() -> None:
    """A session joins its threads when it is freed. A forked child has none, and would hang."""
    for session in _threaded_sessions:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(session))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandon_sessions)


class Runtime:
    """An ONNX model of one input. Any number of threads may run it at once."""

    def __init__(self, content: bytes) -> None:
        self._inspect(model := graph.parse(content))
        try:
            graph.streamline(model)
            self._runnable = model.SerializeToString()
            self._serial = self._start(1)
            self._input = self._serial.get_inputs()[0].name
        except Exception as error:  # The runtime's errors have no other base in common.
            raise ValueError(f"ONNX Runtime cannot load it: {_cause(error)}") from error
        self._threaded: dict[tuple[int, int], onnxruntime.InferenceSession] = {}

    def _inspect(self, model: onnx.ModelProto) -> None:
        """Note what the model says of itself, or refuse it, before the runtime sees it."""

    def run(self, values: Array, n_threads: int = 1) -> Array:
        """The first output, for a batch of one."""
        try:
            return self._session(n_threads).run(None, {self._input: values})[0]
        except Exception as error:
            raise ValueError(
                f"the run on {values.shape[1]} frames failed: {_cause(error)}"
            ) from error

    def _session(self, n_threads: int) -> onnxruntime.InferenceSession:
        if n_threads == 1:
            return self._serial
        key = min(n_threads, _MOST_THREADS), os.getpid()  # Threads do not survive a fork.
        if key not in self._threaded:
            _threaded_sessions.add(session := self._start(key[0]))
            self._threaded[key] = session
        return self._threaded[key]

    def _start(self, n_threads: int) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = n_threads
        options.log_severity_level = _ONLY_FATAL_LOGS
        options.enable_mem_pattern = False  # It would keep a plan for every length of clip.
        # Threads that spin while they wait double the cost on a busy machine.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.add_session_config_entry("session.load_model_format", "ONNX")
        return onnxruntime.InferenceSession(
            self._runnable, options, ["CPUExecutionProvider"], enable_fallback=False
        )


class Network(Runtime):
    """Maps ``(n_frames, n_bands)`` to a vector."""

    def __init__(self, content: bytes) -> None:
        super().__init__(content)
        self.content = np.frombuffer(content, np.uint8)
        self.digest = hashlib.sha256(content).hexdigest()
        self.n_features = self._try_out()

    def _inspect(self, model: onnx.ModelProto) -> None:
        self.metadata = {entry.key: entry.value for entry in model.metadata_props}
        self.names, self.n_bands = _signature(model.graph)

    def embed(self, bands: Array, n_threads: int = 1) -> Array:
        """Run the network on some frames."""
        output = self.run(bands[None], n_threads)
        if output.ndim != 2 or len(output) != 1 or output.size < 2:
            raise ValueError(f"the output has shape {output.shape}, not an embedding's (1, n).")
        if not np.isfinite(output).all():
            raise ValueError("the embedding has NaN or infinite values.")
        return output[0]

    def _try_out(self) -> int:
        rng = np.random.default_rng(0)
        trials = [rng.standard_normal((n, self.n_bands), np.float32) for n in _TRIAL_FRAMES]
        first, second = map(self.embed, trials)
        if first.shape != second.shape or np.array_equal(first, second):
            raise ValueError(
                "it is no speaker network, whose output changes with the sound and has one size "
                "at any length."
            )
        return len(first)


def _cause(error: Exception) -> str:
    return shorten(" ".join(str(error).split(" : ")[-1].split()), 120)


def _signature(network: onnx.GraphProto) -> tuple[tuple[str, str], int]:
    """The names of the input and the output, and the number of bands."""
    weights = {tensor.name for tensor in network.initializer}
    inputs = [value for value in network.input if value.name not in weights]
    ends = [*inputs, *network.output]
    tensors = [value.type.tensor_type for value in ends]
    is_float = all(tensor.elem_type == onnx.TensorProto.FLOAT for tensor in tensors)
    if len(inputs) == len(network.output) == 1 and is_float:
        match [size.dim_value for size in tensors[0].shape.dim]:  # A free size is 0 or less.
            case [batch, frames, n] if batch <= 1 > frames and _FEWEST_BANDS <= n <= _MOST_BANDS:
                return (ends[0].name, ends[1].name), n
    if [len(tensor.shape.dim) for tensor in tensors[: len(inputs)]] == [3, 1]:
        raise ValueError(
            "it takes a length beside its bands, as NeMo's networks do, and those are not "
            "supported. Use one of 3D-Speaker's or WeSpeaker's, or give its embeddings to a scorer."
        )
    takes, gives = (
        ", ".join(map(onnx.helper.printable_value_info, values)).replace("%", "")
        for values in (inputs, network.output)
    )
    raise ValueError(
        "it is no speaker network, which maps floats of shape (batch, any number of frames, "
        f"bands) to (batch, n_features). It maps {quote(f'{takes} to {gives}')}."
    )


@lru_cache(maxsize=2)
def open_network(content: bytes) -> Network:
    """Check a network. Clones and refits share it, with its sessions."""
    return Network(content)
