"""Names for sources that are safe to print and to store.

A password or a token can stand anywhere in a URL, so a name is put together from the parts that are known
to be harmless. Nothing here tries to recognise a secret.
"""

import itertools
import os
import re
from collections.abc import Iterable
from pathlib import Path

HIDDEN = "***"

_SCHEME = re.compile(r"(?i)(https?|rtsps?|rtmps?|rtp|srt|tcp|udp|ftp|file)://")
# One @ outside the user's part makes a URL ambiguous: the password may hold a slash, or the query an @.
_UNAMBIGUOUS = re.compile(
    r"(?P<user>[^/\\?#&=;]*@)?(?P<host>([A-Za-z0-9._-]+|\[[0-9A-Fa-f:.]+\])(:[0-9]{1,5})?)(?P<rest>[/?#][^@]*)?"
)
# The words that cameras use in their paths, which tell the channels of one recorder apart.
_CAMERA_WORD = re.compile(
    r"(?i)(axis-media|cam|camera|ch|channels?|h26[45]|index|live|main|media|mjpe?g|stream|streaming|sub|video)?"
    r"[0-9]{0,3}(\.(amp|cgi|m3u8|mjpe?g|mkv|mp4|sdp))?"
)
_PLAIN_PATH = re.compile(r"([A-Za-z]:)?(?!.*//)[^@?#=:;]*", re.DOTALL)


def source_name(location: str) -> str:
    """What to call a file, folder, camera or URL, however it was typed. Two sources may share a name."""
    if scheme := _SCHEME.match(location.strip()):
        return scheme[0].lower() + _address_name(location.strip()[scheme.end() :])
    if _PLAIN_PATH.fullmatch(location) or os.path.lexists(location):
        return location
    # It may be a mistyped URL, so only the folders that really exist are named.
    folder = next((parent for parent in Path(location).parents if os.path.lexists(parent)), Path())
    return str(folder / HIDDEN)


def _address_name(address: str) -> str:
    parts = _UNAMBIGUOUS.fullmatch(address)
    if parts is None:
        return HIDDEN
    rest = parts["rest"] or ""
    steps = re.split("[?#]", rest)[0].split("/")
    path = "/".join(itertools.takewhile(_CAMERA_WORD.fullmatch, steps))
    user = f"{HIDDEN}@" if parts["user"] else ""
    return user + parts["host"] + path + (rest[len(path)] + HIDDEN if path != rest else "")


def hide_secrets(message: str, typed: Iterable[str]) -> str:
    """`message`, which may quote words that a user `typed`, with each address among them given its name."""
    addresses = {
        word.partition("=")[2] if word.startswith("--") else word
        for word in typed
        if re.search(r"[/\\@?]", word)
    }
    for address in sorted(addresses, key=len, reverse=True):
        if (name := source_name(address)) != address:
            for quoted in (repr(address)[1:-1], address, str(Path(address))):
                message = message.replace(quoted, name)
    return message
