"""Checking a loaded backend against the maps stored in its plan."""

import numpy as np

from siamfda.backends.base import Backend, Maps
from siamfda.errors import BackendError
from siamfda.frames import Window
from siamfda.plan import Plan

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


def verify(backend: Backend, plan: Plan) -> float:
    """Run the plan's samples at each batch size that the backend prepared. Returns the largest error."""
    samples, worst = plan.samples, 0.0
    for batch in backend.batch_sizes:
        rows = np.arange(batch) % len(samples.cls)
        maps = run_crops(backend, samples.template[rows], samples.search[rows])
        for name, values, tolerance in zip(Maps._fields, maps, TOLERANCES[backend.precision], strict=True):
            error = relative_error(values, getattr(samples, name)[rows])
            if error > tolerance:
                raise MismatchError(
                    f"its {backend.precision} {name} map at batch {batch} is off by {error:.2g}, "
                    f"and {tolerance:g} is allowed; choose another backend or precision"
                )
            worst = max(worst, error)
    return worst
