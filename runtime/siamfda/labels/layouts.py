"""Finding labelled footage: the layouts of OTB, LaSOT, TNL2K, GOT-10k and VOT, and videos with box files."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from siamfda._util.folders import IMAGE_FOLDERS
from siamfda.errors import InputError
from siamfda.labels.sequences import Sequence
from siamfda.labels.text import read_text
from siamfda.labels.truth import first_tracked_frame, read_truth, truth_files, truth_table
from siamfda.video.folders import natural_key

VIDEO_ENDINGS = {".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".ts", ".wmv"}
MAX_DEPTH = 3  # LaSOT nests sequences in classes


class Clip(NamedTuple):
    """Footage, and a file of labels that has not been read yet."""

    name: str
    location: Path  # a video, or a folder
    truth: Path

    def __str__(self) -> str:
        return str(self.truth)

    def sequences(self) -> list[Sequence]:
        """One for each target. Of several, each is named CLIP.TARGET."""
        targets, sequences = read_truth(self.truth), []
        for target in targets:
            # Results are saved under this name.
            suffix = "." + re.sub(r"[^\w-]+", "_", target.name)[:100] if len(targets) > 1 else ""
            first_box = int(target.frames[target.present][0])
            first = first_tracked_frame(self.truth) if target.line_a_frame else first_box
            if first > target.last_frame:
                raise InputError(f"{self.truth} ends before frame {first}, where tracking starts")
            sequences.append(
                Sequence(self.name + suffix, self.location, self.truth, target, first, target.last_frame)
            )
        return sequences


def _is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_ENDINGS and not path.is_dir()


def _clips_at(path: Path, depth: int, ours: bool) -> Iterator[Clip]:
    if not (path.is_dir() or _is_video(path)):
        return
    name = path.resolve().name if path.is_dir() else path.stem
    if not ours and (truths := truth_files(path)):
        for number, truth in enumerate(truths, 1):
            yield Clip(f"{name}.{number}" if len(truths) > 1 else name, path, truth)
        return
    children = [child for child in path.iterdir() if child.name[0] != "."] if path.is_dir() else []
    inner = [child for child in children if _is_video(child) or child.is_dir()]
    if not inner:  # a video, or a folder of images
        if table := truth_table(path, ours):
            yield Clip(name, path, table)
    elif depth < MAX_DEPTH and path.name not in IMAGE_FOLDERS:
        for child in sorted(inner, key=natural_key):
            yield from _clips_at(child, depth + 1, ours)


def find_clips(root: Path, ours: bool = False) -> list[Clip]:
    """The footage under `root` that has ground truth or, with `ours`, that has a table of our results."""
    if not root.exists():
        raise InputError(f"there is no data set at {root}; check the path")
    return list(_clips_at(root, 0, ours))


def lasot_test_names(root: Path) -> set[str]:
    listing = root / "testing_set.txt"
    return set(read_text(listing).split()) if listing.is_file() else set()


def find_sequences(root: Path) -> list[Sequence]:
    """All under `root` or, where LaSOT's list of its test set is there, those."""
    wanted = lasot_test_names(root)
    sequences = [
        sequence
        for clip in find_clips(root)
        if not wanted or clip.name in wanted
        for sequence in clip.sequences()
        if sequence.target.line_a_frame or sequence.target.present.sum() > 1  # a lone box is only a start
    ]
    if not sequences:
        if results := find_clips(root, ours=True):
            raise InputError(
                f"{results[0]} is a result of siamfda that nobody has corrected, so it is no ground truth; "
                "correct it first"
            )
        raise InputError(f"{root} holds no sequence with ground truth; docs/evaluation.md lists the layouts")
    seen: dict[str, Sequence] = {}
    for sequence in sequences:
        if (other := seen.setdefault(sequence.name, sequence)) is not sequence:
            raise InputError(
                f"targets of {other.location} and {sequence.location} share the name {sequence.name}; "
                "rename one, or evaluate them apart"
            )
    return sequences
