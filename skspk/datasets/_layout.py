"""Read speakers and sessions off paths of ``[role/]speaker/[session/]file``, unless in doubt."""

import re
from collections import defaultdict
from pathlib import Path

from skspk._base.messages import name_file, quote, shorten
from skspk.datasets._utterances import ROLES

# A few folders with dozens of folders each are as likely to be sexes, regions or microphones.
_FEW_SPEAKERS, _MANY_SESSIONS = 10, 12
_MANY_SESSIONS_ALONE = 3
_GROUP = re.compile(
    r"(wave?|flac|mp3|audio|clip|recording|data|corpus|speech|speaker|voice|(fe)?male|(wo)?m[ae]n|"
    r"adult|child(ren)?|train(ing)?|dev|eval|val(id|idation)?|clean|noisy)s?|wav_?\d+k?|[fm]",
    re.IGNORECASE,
)
_SPEAKER = re.compile(r"(speaker|spkr?|actor|talker|subject|person|user)[-_ ]?\d+", re.IGNORECASE)
_SESSION = re.compile(
    r"(sess(ion)?|day|week|visit|call|take|chapter)[-_ ]?\d+|\d{4}-\d\d-\d\d.*|[a-z]{3,6}day",
    re.IGNORECASE,
)


def read_layout(root: Path, names: list[str]) -> list[dict[str, str]]:
    """Return the speaker, session and role of each relative path, where it has them."""
    has_roles = any(name.split("/")[0].lower() in ROLES for name in names)
    places = [_place(root, name, has_roles) for name in names]
    for is_background in (False, True):
        sessions = defaultdict(set)
        for place in places:
            if "speaker" in place and (place.get("role") == "background") == is_background:
                sessions[place["speaker"]].add(place.get("session", ""))
        if sessions and _is_doubtful(sessions, has_roles):
            raise ValueError(_describe_doubt(root, sessions, has_roles))
    return places


def _place(root: Path, name: str, has_roles: bool) -> dict[str, str]:
    *folders, _ = name.split("/")
    role = ROLES.get(folders.pop(0).lower(), "") if has_roles and folders else ""
    if has_roles and not role:
        raise ValueError(
            f"{name_file(root / name)} has no role, though other files have. Move it under "
            "background/, enroll/ or test/, write a manifest, or do without roles by a pattern "
            "such as '*/{speaker}/**/*'."
        )
    if len(folders) not in (1, 2) and (folders or role != "background"):
        example = "*/{speaker}/{session}/*" if folders else "*_{speaker}_*.wav"
        raise ValueError(
            f"{name_file(root / name)} is not at {'role/' * has_roles}speaker/file or "
            f"{'role/' * has_roles}speaker/session/file within the corpus. Move it, write a "
            f"manifest, or say where the names are with pattern= (--pattern), such as {example!r}."
        )
    return {"role": role, **dict(zip(["speaker", "session"], folders, strict=False))}


def _is_doubtful(sessions: dict[str, set[str]], has_roles: bool) -> bool:
    """Whether the folders that stand for speakers may be groups of speakers."""
    inner = [name for names in sessions.values() for name in names if name]
    if len(sessions) <= _FEW_SPEAKERS and all(map(_GROUP.fullmatch, sessions)):
        # A background is often one folder of unnamed speakers' files.
        return bool(inner) or not has_roles
    if all(map(_SESSION.fullmatch, inner)):
        return False
    if all(map(_SPEAKER.fullmatch, inner)):
        return True
    many = _MANY_SESSIONS_ALONE if len(sessions) == 1 and not has_roles else _MANY_SESSIONS
    return len(sessions) <= _FEW_SPEAKERS and len(inner) >= many * len(sessions)


def _describe_doubt(root: Path, sessions: dict[str, set[str]], has_roles: bool) -> str:
    outer = max(sessions, key=lambda name: len(sessions[name]))
    top, inner = "{role}/" * has_roles, max(sessions[outer])
    if not inner:
        return (
            f"In {shorten(root)}, is {quote(outer)} a speaker? If so, pass pattern='{{speaker}}/*' "
            "(--pattern). If the files' names hold the speakers, pass one such as "
            "'*/*_{speaker}_*.wav'."
        )
    return (
        f"{shorten(root)} would have {len(sessions)} speaker(s) with "
        f"{sum(map(len, sessions.values()))} sessions. Is {quote(outer[:40])} a speaker, or is "
        f"{quote(inner[:40])} within it? Pass pattern='{top}{{speaker}}/{{session}}/*' (--pattern) "
        f"for the first, or '{top}*/{{speaker}}/*' for the second."
    )
