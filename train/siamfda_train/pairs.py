"""Drawing training pairs: a template, a search crop, and the target's box in that crop."""

import copy
from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from torch.utils.data import Dataset

from siamfda.boxes import overlaps
from siamfda.errors import InputError
from siamfda.frames.crop import fade_context
from siamfda.plan import Geometry
from siamfda_train import photometry
from siamfda_train.datasets import Source
from siamfda_train.datasets.track import MIN_SIDE, CorruptError, Track
from siamfda_train.recipe import Jitter, Pairs
from siamfda_train.targets import UnusableError, drawn_dots, load_sprite, random_part, random_region
from siamfda_train.views import Sprite, bounds, random_view

ATTEMPTS = 200
PLAIN_TEMPLATES = 0.08  # left unfaded, so that the graphs also serve callers who do not fade
# In a narrow crop, most targets are near the middle, as they are in tracking. The rest lie as far out as in a
# wide crop, so that the network learns to report a look-alike of which the crop's edge shows only a part.
INNER_SHARE, FAR_OUT = 0.4, 0.4
RECENT_BYTES = 100 << 20
SAME_CATEGORY = 0.5  # how often a negative or a distractor is of the target's own kind


class Pair(NamedTuple):
    template: np.ndarray  # uint8 [T, T, 3]
    search: np.ndarray  # uint8 [X, X, 3]
    box: np.ndarray  # left, top, right, bottom from the search crop's centre
    positive: bool  # if not, the box is that of another object, or of the target's empty place
    skipped: str  # the corrupt files met on the way, one a line


def _cut(rng: np.random.Generator, image: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Fill `image` beyond one side of the target, as a crop is beyond the frame. Returns the box in view."""
    side = int(rng.integers(4))
    axis, box = side % 2, box.copy()
    edge = box[side] + (box[(side + 2) % 4] - box[side]) * rng.uniform(-0.3, 0.5)
    line = max(round(edge + len(image) / 2), 0)
    beyond = slice(line) if side < 2 else slice(line, None)
    image.swapaxes(0, 1 - axis)[beyond] = cv2.mean(image[::8, ::8])[:3]
    box[side] = max(box[side], edge) if side < 2 else min(box[side], edge)
    return box


def _rigid(jitter: Jitter) -> Jitter:
    """For a target that does not move against its surroundings."""
    return Jitter(
        jitter.shift, jitter.stretch / 2, jitter.zoom / 2, jitter.rotation / 3, blur=jitter.blur / 2
    )


def _mild(jitter: Jitter) -> Jitter:
    """For two frames of a video, which differ enough by themselves."""
    return replace(
        jitter, rotation=jitter.rotation / 2, elastic=0, parallax=0, spin=0, mirror=jitter.mirror / 2
    )


def _blend(over: np.ndarray, under: np.ndarray, alpha: np.ndarray, feather: int) -> np.ndarray:
    weight = cv2.blur(alpha, (feather, feather)).astype(np.float32)
    return cv2.blendLinear(over, under, weight, 255 - weight)


class PairSet(Dataset[Pair]):
    """An endless set: an index seeds its pair."""

    def __init__(self, sources: list[Source], settings: Pairs, geometry: Geometry, seed: int) -> None:
        self.sources, self.settings, self.geometry, self.seed = sources, settings, geometry, seed
        self.inner_shift: float | None = None  # what most targets keep within, if not the jitter's shift
        weights = np.array([source.weight for source in sources])
        self.shares = weights / weights.sum()
        # Decoding costs as much as the rest, so backgrounds and other objects come from recent pairs.
        self.recent: deque[tuple[Track, Sprite]] = deque()
        self.kin: dict[tuple[str, str], list[Track]] = defaultdict(list)
        for source in sources:
            for track in source.tracks:
                self.kin[track.scene, track.category].append(track)

    def narrowed(self) -> "PairSet":
        """The same set with narrow search crops."""
        narrow = copy.copy(self)
        narrow.geometry = self.geometry.narrow
        narrow.inner_shift = self.settings.search.shift * INNER_SHARE if self.geometry.narrow_size else None
        return narrow

    def __getitem__(self, index: int) -> Pair:
        rng = np.random.default_rng([self.seed, index])
        skipped: list[str] = []
        for _ in range(ATTEMPTS):
            try:
                return self._pair(rng)._replace(skipped="\n".join(skipped))
            except CorruptError as error:
                skipped.append(str(error))
            except UnusableError:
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
        sprite = load_sprite(target, int(rng.integers(len(target.boxes))))
        corner = rng.random(2) * (sprite.image.shape[1::-1] - sprite.box[2:])
        if (np.abs(corner - sprite.box[:2]) < 2 * sprite.box[2:]).all():
            raise UnusableError
        return Sprite(sprite.image, np.concatenate([corner, sprite.box[2:]]))

    def _distractor(self, rng: np.random.Generator, track: Track, target: Sprite) -> Sprite:
        """Where there is one, often another object of the target's kind, in the same place and light."""
        kin = self.kin[track.scene, track.category]
        if len(kin) > 1 and rng.random() < self.settings.sibling:
            other = kin[rng.integers(len(kin))]
            one_picture = len(track.pictures) == len(other.pictures) == 1 and track.pictures == other.pictures
            if other is not track and (one_picture or len(other.pictures) > 1):
                with suppress(UnusableError):
                    index = int(rng.integers(len(other.pictures)))
                    sibling = load_sprite(other, index, target.image if one_picture else None)
                    if not overlaps(sibling.box, target.box):
                        return sibling
        return self._other(rng, track)

    def _pair(self, rng: np.random.Generator) -> Pair:
        settings, geometry = self.settings, self.geometry
        track = self._track(rng)
        first = int(rng.integers(len(track.frames)))
        gaps = np.abs(track.frames - track.frames[first])
        partners = np.flatnonzero((gaps > 0) & (gaps <= settings.max_gap))
        target = sought = whole = load_sprite(track, first)
        jitters, draw = (settings.template, settings.search), rng.random()
        is_dot = draw < settings.dot and bool(self.recent)
        if is_dot:
            target, sought = drawn_dots(rng, self._photograph(rng, 128))
            jitters = _rigid(settings.template), _rigid(settings.search)
        elif draw < settings.dot + settings.region:
            target = sought = random_region(rng, target)
            jitters = _rigid(settings.template), _rigid(settings.search)
        elif len(partners):
            sought, jitters = load_sprite(track, int(rng.choice(partners))), (jitters[0], _mild(jitters[1]))
        elif rng.random() < settings.part:
            target = sought = random_part(rng, target, any_shape=bool(geometry.fade))
        if self.inner_shift is not None and rng.random() > FAR_OUT:
            jitters = jitters[0], replace(jitters[1], shift=self.inner_shift)
        positive = rng.random() >= settings.negative
        if not positive:
            sought = self._other(rng, track)
        template, edges = self._render(rng, track, target, jitters[0], geometry.template_size)
        search, box = self._render(rng, track, sought, jitters[1], geometry.search_size)
        if self.recent and rng.random() < settings.vacated:
            search, box = self._vacated(rng, target, jitters[1], self._photograph(rng, len(search)))
            positive = False
        if rng.random() < settings.cut:
            box = _cut(rng, search, box)
        self.recent.append((track, whole))
        while sum(sprite.image.nbytes for _, sprite in self.recent) > RECENT_BYTES:
            self.recent.popleft()

        grey = rng.random() < settings.grey
        inverted = grey and rng.random() < settings.inverted
        coarseness = (
            np.exp(rng.triangular(0.2, 0.4, 2.0)) if rng.random() < settings.coarse and not is_dot else 0
        )
        crops = []
        for image, jitter in zip((template, search), jitters, strict=True):
            image = photometry.recolour(rng, ~image if inverted else image, jitter.colour, grey)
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
            raise UnusableError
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
            image = self._paste(rng, self._distractor(rng, track, sprite), image, outline, box, jitter)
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
