"""Names of sources that are safe to show. Only the parts known to hold no secret are kept."""

import re
from collections.abc import Sequence
from pathlib import Path

HIDDEN = "***"

_URL = re.compile(r"([a-z][a-z0-9+]{1,9})://(.*)", re.IGNORECASE | re.DOTALL)
_HOST = re.compile(r"([\w.-]*|\[[0-9a-f:.]+\])(:\d{1,5})?", re.IGNORECASE)
_USUAL_PATH_PART = re.compile(
    r"(live|stream(ing)?|video|cam(era)?|ch(annels?)?|main|sub|h26[45]|mjpe?g|index)?\d{0,2}"
    r"(\.(mjpe?g|cgi|sdp|m3u8|mp4))?|\d0\d",
    re.IGNORECASE,
)
_ELEMENT = re.compile(r"[a-z][a-z0-9_]*")


def safe_url(url: str) -> str:
    """The scheme, the host, and a path of usual words such as /live/ch1. The rest becomes ***."""
    if not (parts := _URL.fullmatch(url.strip())):
        return HIDDEN
    scheme, (user, at, rest) = parts[1].lower(), parts[2].rpartition("@")
    host, tail = re.split(r"(?=[/?#;]|\Z)", rest, maxsplit=1)
    # With a / or ? before the @, nobody can tell whether a host follows it or the end of a token.
    if re.search(r"[/?#]", user) or not _HOST.fullmatch(host):
        return f"{scheme}://{HIDDEN}"
    path, query = re.split(r"(?=[?#;]|\Z)", tail, maxsplit=1)
    is_keyed = scheme.startswith("rtmp")  # there the path is the key
    steps = [step if not is_keyed and _USUAL_PATH_PART.fullmatch(step) else HIDDEN for step in path.split("/")[1:]]
    return f"{scheme}://{HIDDEN + at if at else ''}{'/'.join([host, *steps])}{f'?{HIDDEN}' if query else ''}"


def safe_pipeline(words: Sequence[str]) -> str:
    """The names of a pipeline's elements, without their settings."""
    return " ! ".join(_elements(words)) or HIDDEN


def without_settings(message: str, words: Sequence[str]) -> str:
    """GStreamer's message, less every part of the pipeline that is not the name of an element or a setting."""
    elements = set(_elements(words))
    values = [re.sub(r"^[\w-]+=", "", word) for word in words if word not in elements and not _is_caps(word)]
    pieces = {piece for value in values for piece in re.findall(r"[^\W_]+", value)}
    message = re.sub(r"\w+://\S+", lambda url: safe_url(url[0]), message)
    return re.sub(r"[^\W_]+", lambda piece: HIDDEN if piece[0] in pieces else piece[0], message)


def safe_argument(text: str) -> str:
    """A SOURCE that names nothing. It may be a path, or a mistyped URL or pipeline."""
    if _URL.fullmatch(text.strip()):
        return safe_url(text)
    if re.match(r"(?!^[A-Za-z]:[\\/])[^/\\]*:", text):
        return HIDDEN
    try:
        if Path(text).parent.name and Path(text).parent.is_dir():
            return text
    except (OSError, ValueError):
        return HIDDEN
    if "@" in text or "=" in text or re.match(r"[\w-]+(\.[\w-]+)+/", text):
        return HIDDEN
    return text


def _elements(words: Sequence[str]) -> list[str]:
    firsts = (word for before, word in zip(["!", *words], words, strict=False) if before == "!")
    return [word for word in firsts if _ELEMENT.fullmatch(word)]


def _is_caps(word: str) -> bool:
    return bool(re.fullmatch(r"video/x-[\w(),=:/ -]+", word))
