"""Writing CVAT's format "CVAT for video 1.1".

CVAT keeps only a track's keyframes, and draws straight lines between them. So besides the user's own, a box
is a keyframe wherever such a line would leave the tracked boxes.
"""

import html
import math
import re
import tempfile
from collections.abc import Set
from pathlib import Path
from typing import IO, NamedTuple

from siamfda.labels.writer import LabelWriter, Results, VideoFacts

TOLERANCE = 1.0  # pixels by which an edge that CVAT interpolates may differ from the tracked one
BUFFERED_BOXES = 200  # a track's; more wait in a temporary file, because the XML lists track after track
NAME_ATTRIBUTE = (
    "<attributes><attribute><name>name</name><mutable>False</mutable><input_type>text</input_type>"
    "<default_value></default_value><values></values></attribute></attributes>"
)


def _xml_text(text: object) -> str:
    """XML cannot hold control characters at all."""
    return html.escape(re.sub("[\0-\x1f\ud800-\udfff\ufffe\uffff]", " ", str(text)))


class _Sighting(NamedTuple):
    frame: int
    edges: tuple[float, ...]  # left, top, right, bottom
    occluded: bool
    keyframe: bool


class _Track:
    """Holds each box back until the next one shows whether it has to be a keyframe."""

    def __init__(self, name: str, spool: IO[bytes]) -> None:
        self._name, self._spool = _xml_text(name), spool
        self._lines: list[str] = []
        self._spooled: list[tuple[int, int]] = []  # offsets and lengths
        self._held: _Sighting | None = None
        self._key = _Sighting(0, (), False, True)
        self._slopes: list[tuple[float, float]] = []  # for each edge, those that pass every box since the key

    def add(self, sighting: _Sighting) -> None:
        held = self._held
        if held is not None:
            self._emit(held._replace(keyframe=held.keyframe or not self._line_reaches(held, sighting)))
        if held is None or held.occluded != sighting.occluded:
            sighting = sighting._replace(keyframe=True)
        self._held = sighting

    def _line_reaches(self, held: _Sighting, sighting: _Sighting) -> bool:
        """Whether a line from the last keyframe to `sighting` passes `held` and every box before it."""
        key, span = self._key, held.frame - self._key.frame
        self._slopes = [
            (max(low, (edge - TOLERANCE - start) / span), min(high, (edge + TOLERANCE - start) / span))
            for (low, high), edge, start in zip(self._slopes, held.edges, key.edges, strict=True)
        ]
        return all(
            low <= (edge - start) / (sighting.frame - key.frame) <= high
            for (low, high), edge, start in zip(self._slopes, sighting.edges, key.edges, strict=True)
        )

    def end(self, frame: int | None) -> None:
        """From `frame` on the target is outside. None is for the end of the video."""
        if self._held is not None:
            self._emit(self._held._replace(keyframe=True))
            if frame is not None:
                self._emit(self._held._replace(frame=frame, keyframe=True), outside=True)
            self._held = None

    def _emit(self, sighting: _Sighting, outside: bool = False) -> None:
        if sighting.keyframe:
            self._key, self._slopes = sighting, [(-math.inf, math.inf)] * 4
        edges = 'xtl="{:.2f}" ytl="{:.2f}" xbr="{:.2f}" ybr="{:.2f}"'.format(*sighting.edges)
        flags = f'keyframe="{sighting.keyframe:d}" outside="{outside:d}" occluded="{sighting.occluded:d}"'
        self._lines.append(
            f'    <box frame="{sighting.frame}" {flags} {edges} z_order="0">'
            f'<attribute name="name">{self._name}</attribute></box>\n'
        )
        if len(self._lines) >= BUFFERED_BOXES:
            self._spooled.append((self._spool.tell(), self._spool.write("".join(self._lines).encode())))
            self._lines.clear()

    def copy_to(self, file: IO[bytes]) -> None:
        for offset, length in self._spooled:
            self._spool.seek(offset)
            file.write(self._spool.read(length))
        file.write("".join(self._lines).encode())


class CvatWriter(LabelWriter):
    def __init__(self, path: Path, video: VideoFacts) -> None:
        super().__init__(path, video)
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115
        self._tracks: dict[str, _Track] = {}
        self._in_view: set[str] = set()
        self._next_frame = 0

    def _write(self, number: int, time: float, results: Results, keyframes: Set[str]) -> None:
        in_view = {name: result for name, result in results.items() if result.status != "lost"}
        for name in self._in_view - in_view.keys():
            self._tracks[name].end(number)
        for name, result in in_view.items():
            if name not in self._tracks:
                self._tracks[name] = _Track(name, self._spool)
            x, y, w, h = result.box
            self._tracks[name].add(
                _Sighting(number, (x, y, x + w, y + h), not result.found, name in keyframes)
            )
        self._in_view, self._next_frame = set(in_view), number + 1

    def _close(self) -> None:
        size = max(self.video.count or 0, self._next_frame)
        with self._spool, self.path.open("wb") as file:
            # CVAT would hold a track's last box for the rest of the video.
            for track in self._tracks.values():
                track.end(self._next_frame if self._next_frame < size else None)
            classes = [self.class_number(name) for name in self._tracks]
            file.write(self._head(size).encode())
            for identity, (track, index) in enumerate(zip(self._tracks.values(), classes, strict=True)):
                label = _xml_text(self.classes[index])
                file.write(f'  <track id="{identity}" label="{label}" source="auto">\n'.encode())
                track.copy_to(file)
                file.write(b"  </track>\n")
            file.write(b"</annotations>\n")

    def _head(self, size: int) -> str:
        labels = "".join(
            f"        <label><name>{_xml_text(name)}</name>{NAME_ATTRIBUTE}</label>\n"
            for name in self.classes
        )
        return f"""<?xml version="1.0" encoding="utf-8"?>
<annotations>
  <version>1.1</version>
  <meta>
    <task>
      <name>{_xml_text(self.video.name)}</name>
      <size>{size}</size>
      <mode>interpolation</mode>
      <start_frame>0</start_frame>
      <stop_frame>{max(size - 1, 0)}</stop_frame>
      <labels>
{labels}      </labels>
      <original_size><width>{self.video.width}</width><height>{self.video.height}</height></original_size>
    </task>
  </meta>
"""
