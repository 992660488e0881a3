"""A tracker's state as bytes: JSON and NumPy arrays in a zip, with no pickle in it."""

import io
import json
import zipfile
from collections.abc import Iterable
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from siamfda.errors import InputError
from siamfda.frames.base import ArrayFrame, Frame

DESCRIPTION = "state.json"


def _values(record: Any) -> list[Any]:
    return [getattr(record, entry.name) for entry in fields(record)] if is_dataclass(record) else list(record)


def to_bytes(state: object, identity: dict[str, str]) -> bytes:
    """`identity` names all that must be the same for the state to mean the same."""
    arrays: list[np.ndarray] = []
    numbers: dict[int, int] = {}  # by an object's id, so that what targets share is stored once

    def stored(value: np.ndarray | Frame) -> int:
        if id(value) not in numbers:
            numbers[id(value)] = len(arrays)
            arrays.append(value.pixels() if isinstance(value, Frame) else value)
        return numbers[id(value)]

    def plain(value: Any) -> Any:
        """A number, string or null as itself, and all else as a list that starts with its kind."""
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, np.ndarray | Frame):
            return ["frame" if isinstance(value, Frame) else "array", stored(value)]
        if isinstance(value, complex):
            return ["complex", value.real, value.imag]
        parts = value.items() if isinstance(value, dict) else _values(value)
        return [type(value).__name__, *map(plain, parts)]

    description = json.dumps({"identity": identity, "state": plain(state)})
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(zipfile.ZipInfo(DESCRIPTION), description)
        for number, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w") as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
    return content.getvalue()


def from_bytes(content: bytes, identity: dict[str, str], records: Iterable[type]) -> Any:
    """`records` are the only classes that the state may hold."""
    if not isinstance(content, bytes | bytearray | memoryview):
        raise InputError(f"the state is a {type(content).__name__}; pass the bytes that state() returned")
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if any(entry.compress_type != zipfile.ZIP_STORED for entry in archive.infolist()):
                raise ValueError("it is compressed")
            description = json.loads(archive.read(DESCRIPTION))
            for name, value in identity.items():
                if description["identity"][name] != value:
                    raise InputError(
                        f"the state is of another {name} ({description['identity'][name]}, not {value}); "
                        f"restore it with that {name}, or start the targets again"
                    )
            return _Reader(archive, records).value(description["state"])
    except InputError:
        raise
    except (zipfile.BadZipFile, EOFError, OSError, LookupError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"the state is damaged, or is not a tracker's ({error}); save it again") from None


class _Reader:
    def __init__(self, archive: zipfile.ZipFile, records: Iterable[type]) -> None:
        self.archive, self.records = archive, {record.__name__: record for record in records}
        self.loaded: dict[tuple[str, int], np.ndarray | Frame] = {}

    def value(self, plain: Any) -> Any:
        if not isinstance(plain, list):
            return plain
        kind, *parts = plain
        if kind in ("array", "frame"):
            return self._stored(kind, parts[0])
        values = [self.value(part) for part in parts]
        if kind in ("list", "tuple", "dict"):
            return {"list": list, "tuple": tuple, "dict": dict}[kind](values)
        return complex(*values) if kind == "complex" else self.records[kind](*values)

    def _stored(self, kind: str, number: int) -> np.ndarray | Frame:
        if (kind, number) not in self.loaded:
            # The member is read whole, so that its checksum is tested before its header is believed.
            array = np.load(io.BytesIO(self.archive.read(f"{number}.npy")), allow_pickle=False)
            self.loaded[kind, number] = ArrayFrame(array) if kind == "frame" else array
        return self.loaded[kind, number]
