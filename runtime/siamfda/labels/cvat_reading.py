"""Reading the tracks of boxes in CVAT's format "CVAT for video 1.1"."""

import cmath
import io
import math
import zipfile
import zlib
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from siamfda.errors import InputError
from siamfda.labels.entries import MAX_FRAME, Entry, region_box
from siamfda.labels.text import read_opened

ADVICE = "export one task as CVAT for video 1.1"


def zipped_text(path: Path) -> str:
    """CVAT's download is a zip file with the XML in it."""
    try:
        with zipfile.ZipFile(path) as archive, archive.open("annotations.xml") as member:
            return read_opened(member, path)
    except (zipfile.BadZipFile, zlib.error, KeyError, RuntimeError):
        raise InputError(f"{path} is not a zip file with annotations.xml in it; {ADVICE}") from None


def read_entries(path: Path, text: str) -> list[Entry]:
    tracks: list[tuple[str, list[Entry]]] = []
    tasks = set()
    try:
        for _, element in ElementTree.iterparse(io.StringIO(text.lstrip())):
            if element.tag == "track":
                tasks.add(element.get("task_id"))
                tracks.append((element.attrib["id"], _track_entries(element)))
                element.clear()
    except ElementTree.ParseError as error:
        raise InputError(f"{path} is not whole XML ({error}); {ADVICE}") from None
    except (KeyError, ValueError) as error:
        raise InputError(f"{path} has a track with a missing or bad value ({error}); {ADVICE}") from None
    tracks = [(identity, entries) for identity, entries in tracks if any(entry.box for entry in entries)]
    if not tracks or len(tasks) > 1:
        raise InputError(f"{path} holds {'several tasks' if tracks else 'no track of boxes'}; {ADVICE}")

    # A track's number tells it apart where it has no name of its own, or shares one with another.
    uses = Counter(entries[0].name for _, entries in tracks)
    named = []
    for identity, entries in tracks:
        name = entries[0].name
        if not name or uses[name] > 1:
            name = f"{name or entries[0].category} {identity}"
        if min(entry.frame or 0 for entry in entries) > 0:  # a track is not there before its first box
            entries = [entries[0]._replace(frame=0, box=None), *entries]
        named += [entry._replace(name=name) for entry in entries]
    return named


def _track_entries(track: ElementTree.Element) -> list[Entry]:
    name = track.findtext("box/attribute[@name='name']", "").strip()
    entries = []
    for box in track.iterfind("box"):
        frame = int(box.attrib["frame"])
        if not 0 <= frame <= MAX_FRAME:
            raise ValueError(f"frame {frame}")
        entries.append(
            Entry(
                0,
                frame,
                name,
                None if box.get("outside") == "1" else region_box(_region(box)),
                track.attrib["label"],
                keyframe=box.get("keyframe") != "0",
                occluded=box.get("occluded") == "1",
            )
        )
    return entries


def _region(box: ElementTree.Element) -> list[float]:
    """x, y, w, h; or the corners of a box that is rotated about its centre."""
    left, top, right, bottom = (float(box.attrib[edge]) for edge in ("xtl", "ytl", "xbr", "ybr"))
    if not (degrees := float(box.get("rotation", 0))):
        return [left, top, right - left, bottom - top]
    centre, turn = complex(left + right, top + bottom) / 2, cmath.rect(1, math.radians(degrees))
    corners = (complex(left, top), complex(right, top), complex(right, bottom), complex(left, bottom))
    turned = [centre + (corner - centre) * turn for corner in corners]
    return [value for corner in turned for value in (corner.real, corner.imag)]
