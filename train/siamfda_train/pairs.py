"""Drawing training pairs: a template, a search crop, and the target's box in that crop."""

from collections import deque
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from torch.utils.data import Dataset

from siamfda.errors import InputError
from siamfda.frames.crop import fade_context
from siamfda.plan import Geometry
from siamfda_train import photometry
from siamfda_train.datasets import Source
from siamfda_train.datasets.masks import read_mask
from siamfda_train.datasets.track import MIN_SIDE, CorruptError, Track, decode
from siamfda_train.recipe import Jitter, Pairs
from siamfda_train.views import Sprite, bounds, random_view

ATTEMPTS = 200
PLAIN_TEMPLATES = 0.08  # left unfaded, so that the graphs also serve callers who do not fade
RECENT_BYTES = 100 << 20
SAME_CATEGORY = 0.5  # how often a negative or a distractor is of the target's own kind


class Pair(NamedTuple):
    template: np.ndarray  # uint8 [T, T, 3]
    search: np.ndarray  # uint8 [X, X, 3]
    box: np.ndarray  # left, top, right, bottom from the search crop's centre
    positive: bool  # if not, the box is that of another object, or of the target's empty place
    skipped: str  # the corrupt files met on the way, one a line


class _UnusableError(Exception):
    """An object too small, or too far outside its picture, to learn from."""


def _load(track: Track, index: int) -> Sprite:
    image = decode(track.pictures[index])
    size = np.array(image.shape[1::-1])
    box = track.boxes[index] * (np.tile(size, 2) if track.relative else 1.0)
    corner = box[:2].clip(0)
    box = np.concatenate([corner, np.minimum(box[:2] + box[2:], size) - corner])
    if not box[2:].min() >= MIN_SIDE:
        raise _UnusableError
    return Sprite(image, box, read_mask(track.masks[index], track.mask_value) if track.masks else None)


def _part(rng: np.random.Generator, sprite: Sprite, any_shape: bool) -> Sprite:
    """A plain template shows the target's size but not its shape, so for one the part is nearly square."""
    size = sprite.box[2:].min() * rng.uniform(0.3, 0.7) * np.exp(rng.normal(0, 0.08, 2))
    if any_shape:  # from a small piece of the object to a loose box around it
        size = (
            sprite.box[2:] * rng.uniform(0.45, 1.2, 2)
            if rng.random() < 0.75
            else size * rng.uniform(0.7, 1.3, 2)
        )
    corner = (sprite.box[:2] + (sprite.box[2:] - size) * rng.beta(2, 2, 2)).clip(0)
    size = np.minimum(size, sprite.image.shape[1::-1] - corner)
    left, top, right, bottom = np.concatenate([corner, corner + size]).clip(0).astype(int)
    if size.min() < 2 * MIN_SIDE or cv2.meanStdDev(sprite.image[top:bottom, left:right])[1].mean() < 25:
        return sprite
    return Sprite(sprite.image, np.concatenate([corner, size]))


def _blend(over: np.ndarray, under: np.ndarray, alpha: np.ndarray, feather: int) -> np.ndarray:
    weight = cv2.blur(alpha, (feather, feather)).astype(np.float32)
    return cv2.blendLinear(over, under, weight, 255 - weight)


class PairSet(Dataset[Pair]):
    """An endless set: an index seeds its pair."""

    def __init__(self, sources: list[Source], settings: Pairs, geometry: Geometry, seed: int) -> None:
        self.sources, self.settings, self.geometry, self.seed = sources, settings, geometry, seed
        weights = np.array([source.weight for source in sources])
        self.shares = weights / weights.sum()
        # Decoding costs as much as the rest, so backgrounds and other objects come from recent pairs.
        self.recent: deque[tuple[Track, Sprite]] = deque()

    def __getitem__(self, index: int) -> Pair:
        rng = np.random.default_rng([self.seed, index])
        skipped: list[str] = []
        for _ in range(ATTEMPTS):
            try:
                return self._pair(rng)._replace(skipped="\n".join(skipped))
            except CorruptError as error:
                skipped.append(str(error))
            except _UnusableError:
                continue
        cause = f"cannot read {skipped[-1]}" if skipped else f"objects must be {MIN_SIDE} pixels or more"
        raise InputError(f"the data yield no usable pair ({cause}); check the data sets")

    def _track(self, rng: np.random.Generator) -> Track:
        tracks = self.sources[rng.choice(len(self.sources), p=self.shares)].tracks
        return tracks[rng.integers(len(tracks))]

    def _other(self, rng: np.random.Generator, target: Track) -> Sprite:
        """An object from another scene."""
        others = [(track, sprite) for track, sprite in self.recent if track.scene != target.scene]
        kin = [(track, sprite) for track, sprite in others if track.category == target.category]
        if pool := kin if kin and rng.random() < SAME_CATEGORY else others:
            return pool[rng.integers(len(pool))][1]
        # No other scene has been met, and there may be none: a patch beside the target stands in.
        sprite = _load(target, int(rng.integers(len(target.boxes))))
        corner = rng.random(2) * (sprite.image.shape[1::-1] - sprite.box[2:])
        if (np.abs(corner - sprite.box[:2]) < 2 * sprite.box[2:]).all():
            raise _UnusableError
        return Sprite(sprite.image, np.concatenate([corner, sprite.box[2:]]))

    def _pair(self, rng: np.random.Generator) -> Pair:
        settings, geometry = self.settings, self.geometry
        track = self._track(rng)
        first = int(rng.integers(len(track.frames)))
        second = int(
            rng.choice(np.flatnonzero(np.abs(track.frames - track.frames[first]) <= settings.max_gap))
        )
        target = _load(track, first)
        if len(track.frames) == 1 and rng.random() < settings.part:
            target = _part(rng, target, any_shape=bool(geometry.fade))
        positive = rng.random() >= settings.negative
        sought = (
            self._other(rng, track) if not positive else target if second == first else _load(track, second)
        )
        template, edges = self._render(rng, track, target, settings.template, geometry.template_size)
        search, box = self._render(rng, track, sought, settings.search, geometry.search_size)
        if self.recent and rng.random() < settings.vacated:
            search, box = self._vacated(rng, target, settings.search, self._photograph(rng, len(search)))
            positive = False
        self.recent.append((track, target))
        while sum(sprite.image.nbytes for _, sprite in self.recent) > RECENT_BYTES:
            self.recent.popleft()

        grey = rng.random() < settings.grey
        coarseness = np.exp(rng.uniform(0.2, 1.3)) if rng.random() < settings.coarse else 0
        crops = []
        for image, jitter in ((template, settings.template), (search, settings.search)):
            image = photometry.recolour(rng, image, jitter.colour, grey)
            if rng.random() < jitter.blur:
                image = photometry.blur(rng, image)
            if coarseness:
                image = photometry.coarsen(rng, image, max(coarseness * np.exp(rng.normal(0, 0.25)), 1))
            crops.append(image)
        if geometry.fade and rng.random() > PLAIN_TEMPLATES:
            crops[0] = fade_context(crops[0], edges + rng.normal(0, 0.5, 4), geometry.fade)
        return Pair(crops[0], crops[1], box, positive, "")

    def _photograph(self, rng: np.random.Generator, size: int) -> np.ndarray:
        image = self.recent[rng.integers(len(self.recent))][1].image
        side = max(int(min(image.shape[:2]) * rng.uniform(0.4, 1)), 1)
        top, left = (rng.integers(extent - side + 1) for extent in image.shape[:2])
        return cv2.resize(image[top : top + side, left : left + side], (size, size))

    def _render(
        self, rng: np.random.Generator, track: Track, sprite: Sprite, jitter: Jitter, size: int
    ) -> tuple[np.ndarray, np.ndarray]:
        view = random_view(rng, sprite, jitter, size, self.geometry.template_size)
        outline = view.outline()
        box = bounds(outline)
        if (box[2:] - box[:2]).min() < 4:
            raise _UnusableError
        # A true mask makes the better cut-out, so those are cut out more often.
        masked = sprite.mask is not None
        draw = rng.random() / (2.5 if masked else 1)
        transplant, slide = draw < jitter.transplant, 0 <= draw - jitter.transplant < jitter.slide
        if self.recent and (transplant or rng.random() < self.settings.photo_padding):
            canvas = self._photograph(rng, size)
        else:
            canvas = np.tile(np.array(cv2.mean(sprite.image[::8, ::8])[:3], np.uint8), (size, size, 1))
        image = view.draw(canvas)
        if slide:
            canvas, _ = self._vacated(rng, sprite, jitter, canvas)
        if transplant or slide:
            # The margin varies, so that the seam does not give the box away.
            image = _blend(image, canvas, view.outline(rng.uniform(1.1, 1.6)), 2 if masked else 9)
        for _ in range(rng.integers(1, 3) if rng.random() < jitter.distractor else 0):
            image = self._paste(rng, self._other(rng, track), image, outline, box, jitter)
        return image, box

    def _vacated(
        self, rng: np.random.Generator, sprite: Sprite, jitter: Jitter, canvas: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The sprite's own scene, upright as in the template, with the object painted over; and its box."""
        upright = Jitter(shift=jitter.shift, zoom=jitter.zoom / 2)
        view = random_view(rng, sprite, upright, len(canvas), self.geometry.template_size)
        scene, hole = view.draw(canvas), cv2.dilate(view.outline(1.4), np.ones((7, 7), np.uint8))
        extent = cv2.boundingRect(hole)[2:]
        beside = np.roll(scene, rng.choice([-1, 1]) * min(extent), int(extent[0] < extent[1]))
        paint = self._photograph(rng, len(canvas)) if self.recent and rng.random() < 0.5 else beside
        return _blend(paint, scene, hole, 5), bounds(hole)

    def _paste(
        self,
        rng: np.random.Generator,
        sprite: Sprite,
        image: np.ndarray,
        target: np.ndarray,
        box: np.ndarray,
        jitter: Jitter,
    ) -> np.ndarray:
        """Put `sprite` behind the target or, less often, over a part of it."""
        angle = rng.uniform(0, 2 * np.pi)
        in_front = rng.random() < 0.35
        distance = rng.uniform(0.45, 0.9) if in_front else rng.uniform(0.7, 1.8)
        position = (box[:2] + box[2:]) / 2 + distance * (box[2:] - box[:2]) * [np.cos(angle), np.sin(angle)]
        plain = replace(jitter, elastic=0, parallax=0)
        view = random_view(rng, sprite, plain, len(image), self.geometry.template_size, position)
        alpha = view.outline(rng.uniform(1.0, 1.5))
        if not in_front or cv2.countNonZero(alpha & target) > 0.65 * cv2.countNonZero(target):
            alpha = cv2.subtract(alpha, target)
        return _blend(view.draw(image), image, alpha, 7 if sprite.mask is None else 2)
