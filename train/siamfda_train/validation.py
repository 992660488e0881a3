"""What a run holds out from training, and tracking the clips among it."""

import copy
import math
import os
import tempfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch

from siamfda.jobs.labelled import track_sequence
from siamfda.labels.scoring import curves
from siamfda.labels.sequences import Sequence
from siamfda.model import Model
from siamfda.tracker import MultiTracker
from siamfda_export.network import Network
from siamfda_export.planning import make_plan
from siamfda_train.datasets import Source
from siamfda_train.datasets.track import Track

HOLD_OUT_ONE_IN = 50  # scenes
ENOUGH_SCENES = 3  # with fewer held out, the end of each video is held out instead
END_SHARE, MIN_FRAMES_TO_CUT = 0.2, 50
MAX_CLIPS = 10
DIRECTIONS = ("forward", "backward")
ClipScores = dict[str, float]  # for each video, the mean success AUC of its clips


def split(source: Source, cut_videos: bool) -> tuple[Source, Source]:
    """For training and for validation. A set that can spare nothing is returned as both."""
    training: list[Track] = []
    held_out: list[Track] = []
    for track in source.tracks:
        (training if zlib.crc32(track.scene.encode()) % HOLD_OUT_ONE_IN else held_out).append(track)
    if cut_videos and len({track.scene for track in held_out}) < ENOUGH_SCENES:
        beginnings, ends = _cut_videos(source.tracks)
        if ends:
            training, held_out = beginnings, ends
    if not (training and held_out):
        return source, source
    return replace(source, tracks=training), replace(source, tracks=held_out)


def _cut_videos(tracks: list[Track]) -> tuple[list[Track], list[Track]]:
    """All targets of a video are cut at one frame, so that no picture is on both sides."""
    frames: dict[str, set[int]] = defaultdict(set)
    for track in tracks:
        if track.sequence is not None:
            frames[track.scene].update(track.frames.tolist())
    cuts = {
        scene: np.quantile(list(numbers), 1 - END_SHARE)
        for scene, numbers in frames.items()
        if len(numbers) >= MIN_FRAMES_TO_CUT
    }
    beginnings, ends = [], []
    for track in tracks:
        count = int(np.searchsorted(track.frames, cuts.get(track.scene, math.inf)))
        if count:
            beginnings.append(_part(track, slice(count)))
        if count < len(track.frames):
            ends.append(_part(track, slice(count, None)))
    return beginnings, ends


def _part(track: Track, rows: slice) -> Track:
    return replace(track, pictures=track.pictures[rows], boxes=track.boxes[rows], frames=track.frames[rows])


def sequences_of(tracks: Iterable[Track]) -> list[Sequence]:
    """The footage of those tracks that come from a video, over the tracks' own frames."""
    return [
        replace(track.sequence, first=int(track.frames[0]), last=int(track.frames[-1]))
        for track in tracks
        if track.sequence is not None
    ]


@dataclass(frozen=True)
class Clips:
    sequences: list[Sequence]

    @classmethod
    def within(cls, sequences: list[Sequence], frames: int) -> "Clips":
        """A few of `sequences`, each cut so that tracking all of them takes about `frames` frames."""
        usable = [sequence for sequence in sequences if frames and sequence.present.sum() > 1]
        chosen, clips = usable[:: math.ceil(len(usable) / MAX_CLIPS) or 1], []
        for sequence in chosen:
            numbers = sequence.first + np.flatnonzero(sequence.present)
            within = np.searchsorted(numbers, numbers[0] + frames // (len(DIRECTIONS) * len(chosen)))
            clips.append(replace(sequence, first=int(numbers[0]), last=int(numbers[max(within, 2) - 1])))
        return cls(clips)

    def track(self, network: Network) -> ClipScores:
        """The network is exported and run under the default rules, as it will be in use."""
        plan = make_plan(copy.deepcopy(network).cpu().eval())
        threads = torch.get_num_threads()
        aucs: dict[str, list[float]] = defaultdict(list)  # by video, since its clips are not independent
        with (
            _passing_cache(),
            Model(plan, backend="onnxruntime", device="cpu", precision="fp32", threads=threads) as model,
        ):
            for clip in self.sequences:
                for direction in DIRECTIONS:
                    (trace,) = track_sequence([partial(MultiTracker, model)], clip, direction, damage=[])
                    success = curves(trace.boxes, trace.truth_to_score(clip.boxes)).success
                    aucs[str(clip.location)].append(success.mean())
        return {video: float(np.mean(values)) for video, values in aucs.items()}


@contextmanager
def _passing_cache() -> Iterator[None]:
    """Each of these plans is loaded once, so its rewritten graphs would only fill the user's cache."""
    usual = os.environ.get("SIAMFDA_CACHE", "")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SIAMFDA_CACHE"] = folder
        try:
            yield
        finally:
            os.environ["SIAMFDA_CACHE"] = usual


def mean_auc(scores: Mapping[str, float]) -> float:
    return sum(scores.values()) / len(scores)


def verdict(before: ClipScores, after: ClipScores) -> str:
    """One line that says whether training helped."""
    if before.keys() != after.keys():
        return f"validation AUC is {mean_auc(after):.3f}"
    gains = np.array([after[name] - before[name] for name in after])
    line = f"validation AUC went from {mean_auc(before):.3f} to {mean_auc(after):.3f}"
    if len(gains) < 2:
        return f"{line}, on one video, which cannot tell a change from chance"
    error = gains.std(ddof=1) / math.sqrt(len(gains))
    line += f", a change of {gains.mean():+.3f} with a standard error of {error:.3f} over {len(gains)} videos"
    if abs(gains.mean()) <= 2 * error:
        return f"{line}: that may be chance"
    return f"{line}: " + ("training helped" if gains.mean() > 0 else "the starting weights were better")
