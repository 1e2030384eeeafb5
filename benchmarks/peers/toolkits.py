"""Sets up the toolkits' environments, and runs one measurement in one of them."""

import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.common import ROOT, Measurement, thread_variables

ENVIRONMENTS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "skspk" / "peers"
OURS, SKLEARN, KALDI = "skspk", "scikit-learn", "Kaldi"
SIDEKIT, BOB, LIBROSA, SHERPA = "SIDEKIT", "bob.learn.em", "librosa", "sherpa-onnx"
MODULES = {
    OURS: "skspk",
    SKLEARN: "sklearn",
    KALDI: "kaldi",
    SIDEKIT: "sidekit",
    BOB: "bob",
    LIBROSA: "librosa",
    SHERPA: "sherpa",
}
# The arguments of each `pip install`, for the peers that cannot share our environment.
_PIP = {
    SIDEKIT: ["--no-deps SIDEKIT==1.4.3.2", "numpy scipy<2 pandas h5py threadpoolctl"],
    BOB: ["bob.learn.em==3.3.1 scikit-learn<1.6 threadpoolctl"],
    SHERPA: ["sherpa-onnx==2.0.4 numpy soundfile threadpoolctl"],
}
# These can hold OpenBLAS to older kernels than the CPU has, which slows the peers and not us.
_BLAS_OVERRIDES = "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"
_CONDA = ["kaldi=5.5.1172=cpu*"]


class Unavailable(Exception):
    """A toolkit could not be set up, or failed at a job."""


def _call(*command: Any, **options: Any) -> None:
    try:
        subprocess.run(command, capture_output=True, text=True, check=True, **options)
    except subprocess.CalledProcessError as error:
        print(error.stderr, file=sys.stderr)
        raise Unavailable((error.stderr.strip() or str(error)).splitlines()[-1]) from error
    except OSError as error:
        raise Unavailable(str(error)) from error


class Toolkits:
    def __init__(self, environments: Path, cores: list[int]) -> None:
        self.environments, self.cores = environments.resolve(), cores
        self.descriptions: dict[str, str] = {}
        self._missing: dict[str, str] = {}

    def run(self, name: str, job: str, one_core: bool = False, **arguments: Any) -> Measurement:
        """Call ``job(**arguments)`` of the toolkit's module in a new process."""
        python, cores = self._python(name), self.cores[:1] if one_core else self.cores
        print(f"{job}: {name}", file=sys.stderr)
        variables = {key: value for key, value in os.environ.items() if key not in _BLAS_OVERRIDES}
        variables |= thread_variables(1 if name == KALDI else len(cores))
        variables |= {"PYTHONPATH": str(ROOT), "KALDI_PREFIX": str(self._prefix(KALDI))}
        with tempfile.TemporaryDirectory() as folder:
            request = Path(folder, "request")
            request.write_bytes(pickle.dumps((MODULES[name], job, arguments)))
            os.sched_setaffinity(0, cores)  # The child inherits it.
            try:
                _call(python, "-m", "benchmarks.peers.worker", request, cwd=folder, env=variables)
            finally:
                os.sched_setaffinity(0, self.cores)
            measured, self.descriptions[name] = pickle.loads(request.read_bytes())
        return measured

    def _prefix(self, name: str) -> Path:
        return self.environments / MODULES[name]

    def _python(self, name: str) -> Path:
        if name in (KALDI, *_PIP) and name not in self._missing:
            try:
                self._install(name, self._prefix(name))
            except Unavailable as error:
                self._missing[name] = f"could not be set up: {error}"
        if name in self._missing:
            raise Unavailable(self._missing[name])
        return self._prefix(name) / "bin" / "python" if name in _PIP else Path(sys.executable)

    def _install(self, name: str, prefix: Path) -> None:
        done = prefix / ("bin/gmm-gselect" if name == KALDI else "installed")
        if done.exists():
            return
        print(f"Installing {name} in {prefix}", file=sys.stderr)
        if name == KALDI:
            channel = ["--override-channels", "--channel", "conda-forge"]
            _call("micromamba", "create", "--yes", "--prefix", prefix, *channel, *_CONDA)
            return
        _call(sys.executable, "-m", "venv", prefix)
        for arguments in _PIP[name]:
            _call(prefix / "bin" / "python", "-m", "pip", "install", *arguments.split())
        done.touch()
