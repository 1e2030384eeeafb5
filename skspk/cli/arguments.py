"""The commands' names, arguments and help."""

import sys
from argparse import ArgumentParser
from typing import Any, NoReturn

from skspk import __version__
from skspk._base.messages import shorten
from skspk.cli.terminal import complain, write_lines

_SYSTEMS = ["best", "gmm", "weights", "svm", "cosine"]
_LAYOUTS = ["kaldi", "voxceleb", "nist"]
_FILES = "audio files, or - for standard input; HTK or .npy files, for features or vectors"
_ARGUMENTS: dict[str, dict[str, Any]] = {
    "corpus": {"help": "a folder of speaker/[session/]file, a manifest, or Kaldi's lists"},
    "model": {"help": "the file of a saved system"},
    "speaker": {"help": "the speaker's name"},
    "speakers": {"nargs": "+", "help": "the speakers' names"},
    "audio": {"nargs": "+", "help": _FILES},
    "first": {"metavar": "A", "help": "an audio file, or - for standard input"},
    "second": {"metavar": "B", "help": "another"},
    "--model": {"help": "the file of a saved system (default: the pretrained verifier)"},
    "trials": {"help": "a trial list, of enrolled speakers or of pairs of files"},
    "scores": {"help": "a score file; for metrics, also an .rttm file"},
    "key": {
        "nargs": "?",
        "help": "a trial list with labels, unless the score file has them; or the reference's RTTM",
    },
    "folder": {"help": "a folder of audio files, each of one speaker"},
    "manifest": {"nargs": "?", "help": "the file to write (default: FOLDER/speakers.csv)"},
    "--speakers": {"type": int, "metavar": "N", "help": "how many there are, if that is known"},
    "--segmentation": {
        "metavar": "PATH_OR_NAME",
        "help": "pyannote, which is downloaded, or its ONNX file: finds overlap and short turns",
    },
    "--rttm": {"metavar": "FILE", "help": "also write the turns to this file"},
    "--collar": {
        "type": float,
        "default": 0.25,
        "metavar": "SECONDS",
        "help": "not scored on either side of a turn's boundaries (default: 0.25)",
    },
    "--system": {
        "choices": _SYSTEMS,
        "help": "best (the default for audio); the papers' gmm, weights or svm; or cosine",
    },
    "--pattern": {"help": "where a folder's paths hold the names, as in '*_{speaker}_*.wav'"},
    "--background": {
        "metavar": "CORPUS",
        "help": "more speech, of other people; the word librispeech downloads five hours",
    },
    "--background-pattern": {"metavar": "PATTERN", "help": "the --pattern of that corpus"},
    "--network": {
        "metavar": "PATH_OR_NAME",
        "help": "an ONNX speaker network to fuse, or campplus or wespeaker-resnet34",
    },
    "--framework": {
        "choices": ["3d-speaker", "wespeaker"],
        "help": "what trained that network, if its file does not say",
    },
    "--network-rate": {
        "type": int,
        "metavar": "HZ",
        "help": "the rate that it was trained at, if its file does not say",
    },
    "--sample-rate": {"type": int, "metavar": "HZ", "help": "the rate that audio is analysed at"},
    "--components": {"type": int, "metavar": "N", "help": "the size of the UBMs"},
    "--false-accept-rate": {
        "type": float,
        "metavar": "RATE",
        "help": "the share of impostors to let through, instead of deciding by cost",
    },
    "--channel": {
        "type": lambda text: int(text) if text.isdecimal() else text,
        "help": "of each file: a number from 0, A, B, left, right or mix",
    },
    "--append": {"action": "store_true", "help": "add to the speaker's speech if already enrolled"},
    "--force": {"action": "store_true", "help": "enrol even if there seems to be a second voice"},
    "--replace": {"action": "store_true", "help": "replace the speaker if already enrolled"},
    "--data": {
        "metavar": "PATH",
        "help": "the folder that the list's paths start from (default: the list's own), "
        "or a manifest, Kaldi directory or .scp file that has its identifiers",
    },
    "--layout": {"choices": _LAYOUTS, "help": "of the files, where it is ambiguous"},
    "--by": {
        "action": "append",
        "metavar": "COLUMN",
        "help": "also give error rates for each value of a column, such as sex; age,sex combines "
        "two; repeat it for more tables",
    },
    "--same-group": {"action": "store_true", "help": "with --by, keep to impostors of each group"},
    "--det": {"metavar": "IMAGE", "help": "also draw a DET plot to this file"},
    "--p-target": {"type": float, "default": 0.01, "metavar": "P", "help": "default: 0.01"},
    "--c-miss": {"type": float, "default": 10.0, "metavar": "COST", "help": "default: 10"},
    "--c-fa": {"type": float, "default": 1.0, "metavar": "COST", "help": "default: 1"},
    "--json": {"action": "store_true", "help": "print the result as JSON"},
}
_COSTS = "--p-target --c-miss --c-fa"
_NETWORK = "--network --framework --network-rate"
_SYSTEM = (
    f"--pattern --background --background-pattern --system {_NETWORK} --components --sample-rate "
    "--channel"
)
# Each command's module, arguments and help.
_COMMANDS = {
    "demo": (
        "training",
        f"--system --components --by --same-group --det {_COSTS}",
        "Train and test on synthetic voices, with nothing to download.",
    ),
    "evaluate": (
        "training",
        f"corpus {_SYSTEM} --by --same-group --det {_COSTS}",
        "Train, enrol and score a corpus, and print its error rates.",
    ),
    "train": (
        "training",
        f"corpus model {_SYSTEM} --false-accept-rate {_COSTS}",
        "Train and calibrate a verifier on all but a corpus's test rows, and save it.",
    ),
    "enroll": (
        "speakers",
        f"model speaker audio {_NETWORK} --channel --append --replace --force",
        "Add a speaker to a saved system, which is created if it is missing.",
    ),
    "remove": ("speakers", "model speakers", "Remove speakers from a saved system."),
    "verify": (
        "decisions",
        "model speaker audio --channel --false-accept-rate",
        "Accept or reject the claim that each file is a speaker's.",
    ),
    "identify": (
        "decisions",
        "model audio --channel --false-accept-rate",
        'Name the speaker of each file, or answer "unknown".',
    ),
    "compare": (
        "decisions",
        f"first second --model {_NETWORK} --channel --false-accept-rate",
        "Say whether two files have the same speaker.",
    ),
    "diarize": (
        "conversations",
        "audio --model --speakers --segmentation --rttm --channel --false-accept-rate",
        "Say who speaks when in each file.",
    ),
    "cluster": (
        "conversations",
        "folder manifest --model --speakers --channel",
        "Group a folder's files by speaker, and write a manifest.",
    ),
    "score": (
        "scores",
        "model trials scores --data --layout",
        "Score a trial list, and write a score file.",
    ),
    "metrics": (
        "error_rates",
        f"scores key --layout --det --collar {_COSTS}",
        "Print the error rates of a score file against its key, or of turns against a reference.",
    ),
}


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        complain("error", f"{shorten(message, 200)}. See {self.prog} --help.")
        sys.exit(2)

    def exit(self, status: int = 0, message: str | None = None) -> NoReturn:
        write_lines([], sys.stdout)  # argparse does not notice if its help cannot be printed
        super().exit(status, message)


def build_parser() -> ArgumentParser:
    """Make the parser. Its result names the ``command``, and the ``module`` that holds it."""
    parser = _Parser(
        prog="skspk",
        description="Speaker recognition on a CPU.",
        epilog="The exit status is 0, or 1 for a voice that does not match, or 2 for an error.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    subparsers = parser.add_subparsers(required=True, metavar="command")
    for name, (module, arguments, summary) in _COMMANDS.items():
        command = subparsers.add_parser(name, help=summary, description=summary)
        command.set_defaults(module=module, command=name)
        for argument in [*arguments.split(), "--json"]:
            command.add_argument(argument, **_ARGUMENTS[argument])
    return parser
