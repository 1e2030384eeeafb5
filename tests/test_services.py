"""What a server does and a script does not: threads, forks, shutdown, pipes and downloads."""

import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from textwrap import dedent

import pytest
from networks import tiny_network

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

    def run(*parts, stdin=b"", **variables):
        # Nothing else is passed on: ONNX Runtime keeps quiet by itself where it sees CI.
        variables |= {"HOME": str(tmp_path / "home"), "PYTHONPATH": str(ROOT)}
        command = [sys.executable, "-W", "ignore", "-c", "\n".join(map(dedent, parts))]
        done = subprocess.run(
            command, input=stdin, capture_output=True, cwd=tmp_path, env=variables, timeout=300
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
        (message,) = run(program, HF_ENDPOINT=f"http://127.0.0.1:{hub.server_port}")
        hub.shutdown()
    assert "Get voxceleb_resnet34_LM.onnx from Wespeaker/" in message
    assert {os.path.basename(path) for path in asked} == {"voxceleb_resnet34_LM.onnx"}
