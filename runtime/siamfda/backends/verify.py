"""Checking a loaded backend against the maps stored in its plan."""

from collections.abc import Iterator

import numpy as np

from siamfda.backends.base import Backend, Maps
from siamfda.errors import BackendError
from siamfda.frames.base import Frame, Subsampled, Window
from siamfda.plan import Plan, Samples

TOLERANCES = {"fp32": (1e-3, 1e-3), "fp16": (0.06, 0.015), "int8": (0.25, 0.15)}  # for cls and loc


class MismatchError(BackendError):
    """A backend's maps are not the reference's."""


def relative_error(values: np.ndarray, reference: np.ndarray) -> float:
    """‖values − reference‖ / ‖reference‖, and infinity where that would be NaN."""
    reference = np.asarray(reference, np.float64)
    with np.errstate(all="ignore"):
        error = float(np.sqrt(np.square(values - reference).sum() / np.square(reference).sum()))
    return error if values.shape == reference.shape and np.isfinite(error) else np.inf


def run_crops(backend: Backend, templates: np.ndarray, searches: np.ndarray) -> Maps:
    """The maps of uint8 [N, size, size, 3] crops."""

    kernels = [backend.template(Window.whole(crop)) for crop in templates]
    return backend.search([Window.whole(crop) for crop in searches], kernels)


class _AsVideo(Frame):
    """A crop at twice its size, in planes shaped like a decoder's. Cropping it gives the crop back."""

    def __init__(self, crop: np.ndarray) -> None:
        self.doubled = crop.repeat(2, 0).repeat(2, 1)
        self.height, self.width = self.doubled.shape[:2]
        planes, to_bgr = [self.doubled[..., 1], crop[..., 0], crop[..., 2]], np.eye(3, 4)[[1, 0, 2]]
        self.subsampled = Subsampled(planes, [(1, 1), (2, 2), (2, 2)], to_bgr, tuple)

    def region(self, left: int, top: int, right: int, bottom: int) -> np.ndarray:
        return self.doubled[top:bottom, left:right]


def _trials(backend: Backend, samples: Samples) -> Iterator[tuple[str, np.ndarray, Maps]]:
    """What was tried, on which samples, and its maps."""
    kernels = [backend.template(Window.whole(crop)) for crop in samples.template]
    for batch in backend.batch_sizes:
        rows = np.arange(batch) % len(kernels)
        yield (
            f"at batch {batch}",
            rows,
            backend.search([Window.whole(samples.search[i]) for i in rows], [kernels[i] for i in rows]),
        )
    if backend.gpu_count:  # a GPU crops decoded video in a way of its own
        frame = _AsVideo(samples.search[0])
        yield (
            "for video",
            np.arange(1),
            backend.search([Window(frame, 0, 0, frame.width, (0, 0, 0))], kernels[:1]),
        )


def verify(backend: Backend, plan: Plan) -> float:
    """Run the plan's samples at each batch size that the backend prepared. Returns the largest error."""
    worst = 0.0
    for trial, rows, maps in _trials(backend, plan.samples):
        for name, tolerance in zip(("cls", "loc"), TOLERANCES[backend.precision], strict=True):
            error = relative_error(getattr(maps, name), getattr(plan.samples, name)[rows])
            if error > tolerance:
                raise MismatchError(
                    f"its {backend.precision} {name} map {trial} is off by {error:.2g}, "
                    f"and {tolerance:g} is allowed; choose another backend or precision"
                )
            worst = max(worst, error)
    return worst
