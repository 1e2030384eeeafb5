"""What a server does and a script does not: threads, forks, shutdown, pipes and downloads."""

import io
import os
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from textwrap import dedent

import numpy as np
import pytest
import soundfile
from networks import tiny_network
from numpy.testing import assert_array_equal
from threadpoolctl import ThreadpoolController, threadpool_limits

import skspk
from skspk._runtime import threads
from skspk._runtime.threads import spare_threads, thread_map
from skspk.io import Recording, audio_rate, read_audio
from skspk.io._limits import at_most

ROOT = Path(__file__).parent.parent
# Should the switch be missing, this stops the program before the runtime can call anyone.
WATCH_THE_IMPORT = """
import os, sys

def watch(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print(os.environ.get("ORT_DISABLE_TELEMETRY"), flush=True)
        if os.environ.get("ORT_DISABLE_TELEMETRY") != "1":
            os._exit(0)

sys.addaudithook(watch)
"""


@pytest.fixture
def run(tmp_path):
    """Runs a program beside net.onnx, as a user with an empty home, and gives what it prints."""
    (tmp_path / "net.onnx").write_bytes(tiny_network().SerializeToString())
    (tmp_path / "home").mkdir()

    def run(*parts, **variables):
        # Nothing else is passed on: ONNX Runtime keeps quiet by itself where it sees CI.
        variables |= {"HOME": str(tmp_path / "home"), "PYTHONPATH": str(ROOT)}
        command = [sys.executable, "-W", "ignore", "-c", "\n".join(map(dedent, parts))]
        done = subprocess.run(
            command, capture_output=True, cwd=tmp_path, env=variables, timeout=300
        )
        assert done.returncode == 0, done.stderr.decode()
        assert b"Traceback" not in done.stderr, done.stderr.decode()
        return done.stdout.decode().splitlines()

    return run


@pytest.mark.slow
@pytest.mark.parametrize(("chosen", "expected"), [(None, "1"), ("0", "0")])
def test_telemetry_is_off_unless_the_user_has_chosen(run, tmp_path, chosen, expected):
    program = "import skspk; skspk.NeuralEmbedder('net.onnx').fit()"
    variables = {"ORT_DISABLE_TELEMETRY": chosen} if chosen else {}
    assert run(WATCH_THE_IMPORT, program, **variables) == [expected]
    assert not list((tmp_path / "home").iterdir())  # The device id would be here.


@pytest.mark.slow
def test_a_cut_download_says_what_to_fetch_and_nothing_else_is_asked_for(run):
    asked = []

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            self.send_response(200)
            for header in [("Content-Length", "9"), ("ETag", "a"), ("X-Repo-Commit", "0" * 40)]:
                self.send_header(*header)
            self.end_headers()

        do_GET = do_HEAD  # The nine bytes never come.

    program = """
        import time, skspk
        time.sleep = lambda seconds: None  # between the client's tries
        try:
            skspk.NeuralEmbedder("wespeaker-resnet34").fit()
        except OSError as error:
            print(error)
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{hub.server_port}"
        (message,) = run(program, HF_ENDPOINT=address, ORT_DISABLE_TELEMETRY="1")
        hub.shutdown()
    assert "Get voxceleb_resnet34_LM.onnx from Wespeaker/" in message
    assert {os.path.basename(path) for path in asked} == {"voxceleb_resnet34_LM.onnx"}


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="No fork.")
def test_a_child_that_is_forked_after_a_lone_clip_works_and_exits(run):
    program = """
        import os, signal, sys, numpy as np, skspk
        from skspk.features.neural.network import open_network

        clip = [(np.random.default_rng(0).normal(0, 0.1, 16000), 16000)]
        embedder = skspk.NeuralEmbedder("net.onnx", vad=False).fit()
        expected = embedder.transform(clip)
        # On any number of cores.
        open_network(open("net.onnx", "rb").read()).embed(np.ones((99, 80), "f"), n_threads=4)
        for uses_it in (False, True):
            if not os.fork():
                signal.alarm(60)
                sys.exit(uses_it and not np.array_equal(embedder.transform(clip), expected))
            print(os.wait()[1], flush=True)
    """
    assert run(program, ORT_DISABLE_TELEMETRY="1") == ["0", "0"]


def test_work_goes_on_after_the_main_thread_has_ended(run):
    program = """
        import atexit, threading
        from skspk._runtime.threads import thread_map

        def work():
            threading.main_thread().join()
            print(thread_map(abs, [-1, -2, -3]))

        atexit.register(lambda: print(thread_map(abs, [-4, -5])))
        thread_map(abs, range(9))
        threading.Thread(target=work).start()
    """
    assert run(program) == ["[1, 2, 3]", "[4, 5]"]


BLAS = ThreadpoolController().select(user_api="blas")


def blas_limits(_=None):
    return {library.num_threads for library in BLAS.lib_controllers}


@pytest.mark.parametrize("first_out", [0, 1])
def test_overlapping_callers_hold_blas_and_the_last_restores_it(first_out):
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as two:
        thread_map(abs, range(9))  # threadpoolctl now takes this thread for the one in charge.
        calls = [(one, ExitStack()), (two, ExitStack())]
        for caller, call in calls:
            caller.submit(call.enter_context, spare_threads()).result()
        seen = []
        for caller, call in (calls[first_out], calls[1 - first_out]):
            seen.append(caller.submit(blas_limits).result())
            caller.submit(call.close).result()
        assert seen == [{1}, {1}]
        assert [blas_limits(), *one.map(blas_limits, [0]), *two.map(blas_limits, [0])] == [{2}] * 3


def test_a_limit_that_each_thread_keeps_is_restored_in_each(monkeypatch):
    class LikeMKL(threading.local):
        user_api, threading_layer, num_threads = "blas", "intel", 4

        def set_num_threads(self, limit):
            self.num_threads = limit

    library = LikeMKL()
    monkeypatch.setattr(threads._libraries(), "lib_controllers", [library])

    def call():
        with spare_threads():
            inside = library.num_threads
        return inside, library.num_threads

    with spare_threads(), ThreadPoolExecutor(1) as other:
        assert other.submit(call).result() == (1, 4)
    assert library.num_threads == 4


def test_the_users_own_limits_still_take_in_any_thread():
    def limited():
        with threadpool_limits(3, "blas"):
            return blas_limits()

    with ThreadPoolExecutor(1) as other:
        other.submit(thread_map, abs, range(9)).result()
        assert limited() == {3}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="No fork.")
@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_a_child_that_is_forked_during_a_call_gets_its_limits_back():
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as other:
        other.submit((call := ExitStack()).enter_context, spare_threads()).result()
        if not (child := os.fork()):
            os._exit(max(blas_limits()))
        other.submit(call.close).result()
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 2


@cache
def silence(seconds, rate=8000, n_channels=1):
    samples = np.zeros((seconds * rate, n_channels), np.int16)
    soundfile.write(file := io.BytesIO(), samples, rate, format="FLAC")
    return file.getvalue()


def declaring(flac, length):
    """The count of samples ends at byte 26, and 0 stands for an unknown one."""
    return flac[:22] + length.to_bytes(4) + flac[26:]


UPLOADS = {
    "honest": lambda: silence(1200),
    "of unknown length": lambda: declaring(silence(1200), 0),
    "said to last a second": lambda: declaring(silence(1200), 8000),
    "of many short files": lambda: silence(6) * 200,
    "with a long second file": lambda: silence(1) + silence(1200),
}


@pytest.mark.parametrize("kind", UPLOADS)
def test_a_long_upload_is_refused_without_being_decoded(kind):
    upload = UPLOADS[kind]()
    read_audio(declaring(silence(1), 0))  # imports FFmpeg
    tracemalloc.start()
    try:
        with (
            at_most(10),
            pytest.raises(ValueError, match=r"bytes>.* longer than the limit of 10 s"),
        ):
            read_audio(upload)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1200 * 8000 * 4 / 10


def test_the_limit_covers_wide_files_and_waveforms_and_ends_with_its_block():
    with at_most(10):
        assert len(read_audio(silence(10))[0]) == 80_000
        assert len(read_audio(Recording(silence(1200), start=600, end=610))[0]) == 80_000
        with pytest.raises(ValueError, match="samples over all its channels"):
            read_audio(silence(6, 384_000, 8))
        with pytest.raises(ValueError, match="waveform is longer than the limit"):
            read_audio((np.zeros(88_000), 8000))
    assert len(read_audio(silence(11))[0]) == 88_000


def test_a_read_only_model_is_left_alone(tmp_path):
    skspk.save(scorer := skspk.CosineScorer().fit(np.eye(2), ["a", "b"]), path := tmp_path / "m")
    path.chmod(0o444)
    before = path.stat().st_ino
    with pytest.raises(PermissionError, match="m: it is read-only"), skspk.editing(path):
        pytest.fail("The refusal must come before the work.")
    with pytest.raises(PermissionError, match="m: it is read-only"):
        skspk.save(scorer, path)
    assert (os.listdir(tmp_path), path.stat().st_ino) == (["m"], before)


def wav(samples):
    soundfile.write(file := io.BytesIO(), np.float32(samples), 8000, "FLOAT", format="WAV")
    return file.getvalue()


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="No named pipes.")
def test_a_named_pipe_gives_each_caller_what_was_sent_for_it(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    for sent in ([0.25] * 50_000, [0.5] * 9):  # The first is more than a pipe holds.
        threading.Thread(target=path.write_bytes, args=[wav(sent)], daemon=True).start()
        recording = Recording(path)
        assert (audio_rate(recording), str(recording)) == (8000, str(path))
        assert_array_equal(read_audio(recording)[0], sent)


@pytest.mark.skipif(sys.platform == "win32", reason="No /dev.")
def test_a_pipe_is_read_by_its_descriptors_path_and_a_device_is_refused():
    reading, writing = os.pipe()
    with open(reading, "rb"):
        with open(writing, "wb") as pipe:
            pipe.write(wav([0.5, -0.5]))
        assert read_audio(f"/dev/fd/{reading}")[0].tolist() == [0.5, -0.5]
    with pytest.raises(ValueError, match=r"null is not a file\. Pass audio files or pipes"):
        read_audio("/dev/null")
