"""The package as a user installs it."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import skspk

pytestmark = pytest.mark.slow


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    # Files in place of the cache folders stop even root from writing there.
    package = Path(skspk.__file__).parent
    shutil.copytree(package, tmp_path / "skspk", ignore=shutil.ignore_patterns("__pycache__"))
    for folder in tmp_path.glob("skspk/**/"):
        (folder / "__pycache__").touch()
    (tmp_path / "home").touch()
    variables = {
        k: v for k, v in os.environ.items() if k not in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")
    }
    code = "import skspk as s; print(s.__file__, s.CMSTransformer().transform([[1], [3]]).sum(1))"
    output = subprocess.check_output(
        [sys.executable, "-c", code],
        cwd=tmp_path,
        env=variables | {"HOME": str(tmp_path / "home")},
        text=True,
    )
    assert output.strip() == f"{tmp_path / 'skspk' / '__init__.py'} [-1.  1.]"


def test_one_kernel_cache_serves_every_processor_and_follows_the_vector_code(tmp_path):
    runtime = tmp_path / "skspk" / "_runtime"
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(skspk.__file__).parent / "_runtime", runtime, ignore=ignore)
    (runtime.parent / "__init__.py").touch()
    (tmp_path / "probe.py").write_text(
        "from skspk._runtime import compiler, simd\n"
        "@compiler.kernel\n"
        "def constants():\n"
        "    return simd.WIDE_LANES, simd.LANES\n"
        "print(*constants(), simd.WIDE_LANES)\n"
    )

    def run(**variables):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("NUMBA_")}
        command = [sys.executable, "-B", "probe.py"]
        output = subprocess.check_output(command, cwd=tmp_path, env=inherited | variables)
        compiled, lanes, assumed = map(int, output.split())
        assert compiled == assumed
        return compiled, lanes

    assert run()[1] == 16
    assert run(NUMBA_CPU_NAME="generic") == (16, 16)
    with open(runtime / "simd.py", "a") as file:
        file.write("LANES = 8\n")
    assert run(NUMBA_CPU_NAME="generic") == (16, 8)


def test_a_saved_front_end_and_wav_files_need_neither_librosa_nor_pyav(tmp_path):
    features = skspk.CepstralFeatures(vad=False, restore=True, sample_rate=8000)
    skspk.save(features.fit([np.zeros(800)]), tmp_path / "features")
    code = (
        "import sys, numpy, soundfile, skspk\n"
        "soundfile.write('a.wav', numpy.random.default_rng(0).uniform(-1, 1, 4000), 8000)\n"
        "skspk.load('features').transform(['a.wav'])\n"
        "print({'librosa', 'av'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path).strip() == b"set()"


def test_mel_filters_are_made_where_librosa_can_write_no_cache(tmp_path):
    package = Path(importlib.util.find_spec("librosa").origin).parent
    shutil.copytree(package, tmp_path / "librosa", ignore=shutil.ignore_patterns("__pycache__"))
    for folder in tmp_path.glob("librosa/**/"):
        (folder / "__pycache__").touch()
    (tmp_path / "home").touch()
    variables = {
        k: v for k, v in os.environ.items() if k not in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")
    }
    code = (
        "import librosa, numpy, skspk\n"
        "fitted = skspk.CepstralFeatures().fit([(numpy.zeros(800), 8000)])\n"
        "print(librosa.__file__, fitted.filters_.weights.shape)"
    )
    variables["HOME"] = str(tmp_path / "home")
    output = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=variables)
    assert output.decode().strip() == f"{tmp_path / 'librosa' / '__init__.py'} (24, 129)"
