"""Video sets: GOT-10k, LaSOT, ImageNet VID, YouTube-BoundingBoxes frames, and videos with box files."""

import csv
import itertools
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np

from siamfda.labels.sequences import Sequence, all_sequences, lasot_test_names
from siamfda.video.folders import list_images
from siamfda_train.datasets.stills import imagenet_picture, xml_box
from siamfda_train.datasets.track import Track, each

YOUTUBE_MILLISECONDS_A_FRAME = 33


def _from_sequence(sequence: Sequence) -> Iterator[Track]:
    pictures: list[Path] | list[bytes]
    if sequence.location.is_dir():
        pictures = list_images(sequence.location)[sequence.first :]
    else:  # pairs need frames in any order, so a video is held in memory, compressed
        pictures = [cv2.imencode(".jpg", frame.pixels())[1].tobytes() for frame in sequence.frames()]
    frames = np.flatnonzero(~np.isnan(sequence.boxes).any(1))
    category = sequence.name.rpartition("-")[0] or "object"  # LaSOT's names start with their class
    yield Track(
        str(sequence.location.name),
        category,
        [pictures[frame] for frame in frames],
        sequence.boxes[frames],
        frames,
    )


def sequences(root: Path, skipped: list[str]) -> Iterator[Track]:
    """What fda-eval reads, less the test sets that GOT-10k's and LaSOT's downloads include."""
    withheld = lasot_test_names(root)
    found = all_sequences(root / "train" if (root / "train").is_dir() else root)
    return each((sequence for sequence in found if sequence.name not in withheld), _from_sequence, skipped)


def vid(root: Path, skipped: list[str]) -> Iterator[Track]:
    labels = sorted(root.glob("Annotations/VID/train/**/*.xml"))

    def objects(label: Path) -> Iterator[Track]:
        for element in ElementTree.parse(label).iterfind("object"):
            identity = f"{element.findtext('name')} {element.findtext('trackid')}"
            box, frame = np.array([xml_box(element, origin=0)]), np.array([int(label.stem)])
            yield Track(label.parent.name, identity, [imagenet_picture(root, label)], box, frame)

    for _, snippet in itertools.groupby(labels, lambda label: label.parent):
        sightings = defaultdict(list)
        for sighting in each(snippet, objects, skipped):
            sightings[sighting.category].append(sighting)
        for identity, parts in sightings.items():
            yield _joined(parts, identity.split()[0])


def youtube(root: Path, skipped: list[str]) -> Iterator[Track]:
    """The set's CSV, and frames named VIDEO_MILLISECONDS[_CLASS_OBJECT].jpg anywhere beside it."""
    pictures = {}
    for path in root.rglob("*.jpg"):
        video, rest = (
            path.stem[:11],
            path.stem[12:],
        )  # a video's name has 11 characters, which may be underscores
        pictures[video, rest.partition("_")[0]] = path

    def sighting(row: list[str]) -> Iterator[Track]:
        video, milliseconds, _, category, identity, presence, *edges = row
        if presence == "present" and (picture := pictures.get((video, milliseconds))):
            left, right, top, bottom = map(float, edges)
            box, frame = (
                np.array([[left, top, right - left, bottom - top]]),
                int(milliseconds) // YOUTUBE_MILLISECONDS_A_FRAME,
            )
            yield Track(video, f"{category}/{identity}", [picture], box, np.array([frame]), relative=True)

    for table in sorted(root.glob("*detection_train*.csv")):
        with table.open(newline="", encoding="utf-8-sig") as file:
            sightings = each(filter(None, csv.reader(file)), sighting, skipped)
            for (_, identity), parts in itertools.groupby(
                sightings, lambda part: (part.scene, part.category)
            ):
                yield _joined(list(parts), identity.partition("/")[0])


def _joined(parts: list[Track], category: str) -> Track:
    boxes, frames = (
        np.concatenate([part.boxes for part in parts]),
        np.concatenate([part.frames for part in parts]),
    )
    return Track(
        parts[0].scene,
        category,
        [part.pictures[0] for part in parts],
        boxes,
        frames,
        relative=parts[0].relative,
    )
