"""Choosing an output's format by its name, and opening it."""

from pathlib import Path
from typing import Protocol

from siamfda.errors import InputError
from siamfda.labels.outputs import STANDARD_OUTPUT, TEXT_FORMATS, Results
from siamfda.video.base import Shot
from siamfda.video.output import Mp4


def format_of(path: Path) -> str:
    name = "-.csv" if path == STANDARD_OUTPUT else path.name.lower()
    for ending in FORMATS:
        if name.endswith(f".{ending}"):
            return ending
    raise InputError(f"cannot tell the format of {path}; end its name with .{', .'.join(FORMATS)}")


class Output(Protocol):
    def write(self, shot: Shot, results: Results) -> None: ...

    def close(self) -> None: ...


FORMATS = (*TEXT_FORMATS, "mp4")


def open_output(path: Path, first: Shot, rate: float, score_maps: bool) -> Output:
    ending = format_of(path)
    if ending == "mp4":
        return Mp4(path, first, rate, score_maps)
    return TEXT_FORMATS[ending](path)
