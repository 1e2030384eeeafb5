import numpy as np
import pytest
import soundfile


@pytest.fixture
def make(tmp_path):
    """Write stereo audio under the names given, and other files from a dictionary."""

    def make(*audio, files=None):
        for name, content in (dict.fromkeys(audio) | (files or {})).items():
            (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                soundfile.write(path, np.zeros((80, 2)), 8000, format="WAV")
            else:
                path.write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path

    return make
