"""Keeping the passwords in URLs out of every message and file."""

import re

_USER = re.compile(r"(?<=:/)(/?)\S*@")  # to the last @, since people leave @ and / in passwords unescaped
_QUERY = re.compile(r"(://[^\s?]*\?)\S+")
_IN_PATH = re.compile(r"(?i)((?:password|passwd|pwd|token)=)[^\s&]*")


def redact(text: str) -> str:
    return _IN_PATH.sub(r"\1***", _QUERY.sub(r"\1***", _USER.sub(r"\1***@", text)))


def redact_url(url: str) -> str:
    """For a whole URL, whose password may hold spaces."""
    return redact(re.sub(r"\s", "%20", url))
