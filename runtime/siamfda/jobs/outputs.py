"""Choosing an output's format by its name, and opening it."""

from pathlib import Path
from typing import Protocol

from siamfda.errors import InputError
from siamfda.labels.formats import LABEL_FORMATS
from siamfda.labels.writer import STANDARD_OUTPUT, Results, VideoFacts
from siamfda.video.base import Shot
from siamfda.video.drawing import Drawing
from siamfda.video.source import Source
from siamfda.video.writer import VideoOptions, VideoWriter


def format_of(path: Path) -> str:
    name = "-.csv" if path == STANDARD_OUTPUT else path.name.lower()
    for ending in FORMATS:
        if name.endswith(f".{ending}"):
            return ending
    raise InputError(f"cannot tell the format of {path}; end its name with .{', .'.join(FORMATS)}")


class Output(Protocol):
    def write(self, shot: Shot, results: Results) -> None: ...

    def close(self) -> None: ...


class _Labels:
    def __init__(self, path: Path, first: Shot) -> None:
        video = VideoFacts(path.stem, first.frame.width, first.frame.height)
        self._writer = LABEL_FORMATS[format_of(path)](path, video)

    def write(self, shot: Shot, results: Results) -> None:
        self._writer.write(shot.number, shot.time, results)

    def close(self) -> None:
        self._writer.close()


FORMATS = (*LABEL_FORMATS, "mp4")


def open_output(path: Path, first: Shot, source: Source, score_maps: bool) -> Output:
    ending = format_of(path)
    if ending == "mp4":
        return VideoWriter(path, source, VideoOptions(Drawing(score_maps=score_maps)))
    return _Labels(path, first)
