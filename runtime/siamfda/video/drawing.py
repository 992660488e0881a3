"""Boxes, labels, score maps and a coordinate grid, drawn on a frame."""

import zlib
from collections.abc import Mapping

import cv2
import numpy as np

from siamfda.frames.base import Frame
from siamfda.frames.crop import resizing
from siamfda.results import Result, ScoreMap

COLOURS = [(80, 220, 60), (255, 170, 40), (230, 90, 230), (230, 230, 50), (140, 140, 255), (170, 255, 200)]
OCCLUDED, LOST, WHITE = (0, 200, 255), (70, 70, 255), (255, 255, 255)
FONT = cv2.FONT_HERSHEY_SIMPLEX


def _unit(image: np.ndarray) -> float:
    return max(min(image.shape[:2]) / 480, 0.8)


def label(image: np.ndarray, text: str, x: float, y: float, colour: tuple[int, int, int] = WHITE) -> int:
    """Text on a plate whose lower left corner is as near (x, y) as fits. Returns the plate's height."""
    scale, weight = 0.5 * _unit(image), round(_unit(image))
    (width, height), below = cv2.getTextSize(text, FONT, scale, weight)
    plate = height + below + 2
    left, bottom = int(max(min(x, image.shape[1] - width - 4), 0)), int(min(max(y, plate), image.shape[0]))
    cv2.rectangle(image, (left, bottom - plate), (left + width + 3, bottom - 1), colour, -1)
    cv2.putText(image, text, (left + 2, bottom - below), FONT, scale, (0, 0, 0), weight, cv2.LINE_AA)
    return plate


def _overlay(image: np.ndarray, heat: ScoreMap) -> None:
    area, cells = heat.area, len(heat.scores)
    left, top = max(int(area.x), 0), max(int(area.y), 0)
    part = image[top : max(int(area.y + area.h), 0), left : max(int(area.x + area.w), 0)]
    if part.size:
        across, down = cells / area.w, cells / area.h
        to_cells = resizing((left - area.x) * across, (top - area.y) * down, across, down)[:2]
        scores = cv2.warpAffine(
            heat.scores, to_cells, part.shape[1::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        )
        colours = cv2.applyColorMap(cv2.convertScaleAbs(scores, alpha=255), cv2.COLORMAP_TURBO)
        part[:] = cv2.blendLinear(colours, part, 0.8 * scores, 1 - 0.8 * scores)


def annotate(frame: Frame, results: Mapping[str, Result], score_maps: bool) -> np.ndarray:
    image = np.array(frame.pixels(), order="C")
    for result in results.values():
        if score_maps and result.score_map:
            _overlay(image, result.score_map)
    lost_at = 0
    for name, result in results.items():
        if result.status == "lost":
            lost_at += label(image, f"{name} lost", 0, image.shape[0] - lost_at, LOST)
            continue
        colour = COLOURS[zlib.crc32(name.encode()) % len(COLOURS)] if result.found else OCCLUDED
        x, y, w, h = result.box
        cv2.rectangle(
            image, (round(x), round(y)), (round(x + w - 1), round(y + h - 1)), colour, round(2 * _unit(image))
        )
        label(image, f"{name} {result.score:.2f}" if result.found else f"{name} occluded", x - 1, y, colour)
    return image


def with_grid(frame: Frame) -> np.ndarray:
    image = np.array(frame.pixels(), order="C")
    step = next(step for step in (50, 100, 200, 500, 1000, 2000) if max(image.shape) <= 20 * step)
    for lines in (image[::step], image[:, ::step]):
        lines[:] = np.where(lines.mean(2, keepdims=True) < 150, 255, 0)
    for x in range(0, frame.width, step):
        label(image, str(x), x + 1, 0)
    for y in range(step, frame.height, step):
        label(image, str(y), 0, y)
    return image
