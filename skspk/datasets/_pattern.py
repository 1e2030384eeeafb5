"""Read speakers and sessions off paths, by a pattern such as ``*_{speaker}_*.wav``."""

import re

from skspk._base.messages import quote
from skspk._base.names import normal_form

FIELDS = ("speaker", "session", "role", "sex")
_TOKEN = re.compile(r"(?<![^/])\*\*/|\*+|\{[^{}]*\}|\[!?[^\]]+\]|.", re.DOTALL)


def match_all(pattern: str, names: list[str]) -> list[dict[str, str]]:
    """Return the fields of each relative path. Wildcards and fields take as little as they can."""
    shortest, longest = _compile(pattern, "?"), _compile(pattern, "")
    readings = [(_match(shortest, name), _match(longest, name)) for name in names]
    if misfits := [name for name, (fields, _) in zip(names, readings, strict=True) if not fields]:
        raise ValueError(
            f"{quote(misfits[0])} does not fit the pattern {quote(pattern)}; {len(misfits):,} of "
            f"the {len(names):,} files do not. Widen it, move them away, or write a manifest. "
            "It must cover the whole path within the corpus, and * stops at a folder."
        )
    # Beside bob_1.wav, mary_ann_1.wav is more likely a longer name than a further field.
    certain = {first["speaker"] for first, last in readings if first["speaker"] == last["speaker"]}
    for name, (first, last) in zip(names, readings, strict=True):
        if certain and first["speaker"] not in certain:
            raise ValueError(
                f"The speaker of {quote(name)} could be {quote(first['speaker'][:40])} or "
                f"{quote(last['speaker'][:40])}. Narrow the pattern, as with [0-9]* for a number, "
                "or write a manifest."
            )
    return [fields for fields, _ in readings]


def _match(expression: re.Pattern[str], name: str) -> dict[str, str]:
    match = expression.fullmatch(normal_form(name))
    return match.groupdict() if match else {}


def _compile(pattern: str, laziness: str) -> re.Pattern[str]:
    if "{speaker}" not in pattern:
        raise ValueError(f"The pattern {quote(pattern)} has no {{speaker}}. Mark where it stands.")
    if re.search(r"\}[*{]|\*\{", pattern):
        raise ValueError(
            f"In the pattern {quote(pattern)}, nothing shows where a field starts or ends. "
            "Put the separator, or a range such as [0-9], between it and its neighbour."
        )
    tokens = _TOKEN.findall(normal_form(pattern).replace("\\", "/").removeprefix("./"))
    parts = [_translate(token, token in tokens[:i], laziness) for i, token in enumerate(tokens)]
    try:
        return re.compile("".join(parts), re.IGNORECASE)
    except re.error:
        raise ValueError(
            f"The pattern {quote(pattern)} has a bad range. Write it like [0-9]."
        ) from None


def _translate(token: str, is_repeated: bool, laziness: str) -> str:
    if token == "**/":
        return f"(?:[^/]+/)*{laziness}"
    if token.startswith("*"):
        return f"[^/]*{laziness}"
    if token == "?":
        return "[^/]"
    if len(token) == 1:
        return re.escape(token)
    inside = token[1:-1]
    if token.startswith("["):
        members = re.escape(inside.removeprefix("!")).replace(r"\-", "-")
        return f"[^/{members}]" if inside.startswith("!") else f"[{members}]"
    if inside not in FIELDS:
        raise ValueError(
            f"A pattern has no field {quote(token)}. Use {', '.join(FIELDS)}, or * for the rest."
        )
    return f"(?P={inside})" if is_repeated else f"(?P<{inside}>[^/]+{laziness})"
