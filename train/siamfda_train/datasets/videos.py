"""Video sets: GOT-10k, LaSOT, ImageNet VID, YouTube-BoundingBoxes frames, and videos with box files."""

import csv
import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np

from siamfda.errors import InputError
from siamfda.labels.layouts import Clip, find_clips, lasot_test_names
from siamfda.video.folders import list_images
from siamfda.video.opening import open_source
from siamfda.video.source import DamageError
from siamfda_train.datasets.stills import imagenet_picture, xml_box
from siamfda_train.datasets.track import Track, each

YOUTUBE_MILLISECONDS_A_FRAME = 33


def _pictures(clip: Clip, numbers: set[int], skipped: list[str]) -> Mapping[int, Path | bytes]:
    """Pairs need frames in any order, so a video's labelled frames are held in memory, compressed."""
    pictures: dict[int, Path | bytes] = {}
    if clip.location.is_dir():
        pictures.update(enumerate(list_images(clip.location)))
    else:
        try:
            for timed in open_source(str(clip.location.absolute())).frames(min(numbers), max(numbers)):
                if timed.number in numbers:
                    pictures[timed.number] = cv2.imencode(".jpg", timed.frame.pixels())[1].tobytes()
        except DamageError as error:
            skipped.append(str(error))
            return pictures
    if max(numbers) not in pictures:
        raise InputError(
            f"{clip.location} ends before frame {max(numbers)}, for which {clip.truth} has a box"
        )
    return pictures


def _clip_tracks(clip: Clip, skipped: list[str]) -> Iterator[Track]:
    """A box that is marked as occluded shows something else, and is left out."""
    visible = {}
    for sequence in clip.sequences():
        target = sequence.target
        numbers = sequence.first + np.flatnonzero(sequence.present)
        visible[sequence] = np.setdiff1d(numbers, target.frames[target.occluded]).tolist()
    wanted = set().union(*visible.values())
    pictures = _pictures(clip, wanted, skipped) if wanted else {}
    for sequence, numbers in visible.items():
        frames = np.array([number for number in numbers if number in pictures], int)
        # LaSOT's names start with their class.
        category = sequence.target.category or clip.name.rpartition("-")[0] or "object"
        boxes = sequence.boxes[frames - sequence.first]
        yield Track(
            clip.location.name, category, [pictures[n] for n in frames], boxes, frames, sequence=sequence
        )


def sequences(root: Path, skipped: list[str]) -> Iterator[Track]:
    """What fda-eval reads, less the test sets that GOT-10k's and LaSOT's downloads include."""
    withheld = lasot_test_names(root)
    clips = find_clips(root / "train" if (root / "train").is_dir() else root)
    if not clips and (ours := find_clips(root, ours=True)):
        raise InputError(
            f"{ours[0]} is a result of siamfda that nobody has corrected; to train on it all the same, "
            "pass --data results in place of --data video"
        )
    kept = (clip for clip in clips if clip.name not in withheld)
    return each(kept, partial(_clip_tracks, skipped=skipped), skipped)


def results(root: Path, skipped: list[str]) -> Iterator[Track]:
    """Videos with our own results beside them, such as those of `fda-run --fill`."""
    return each(find_clips(root, ours=True), partial(_clip_tracks, skipped=skipped), skipped)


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
