"""Checking a loaded backend against the maps stored in its plan."""

import io
import zlib

import numpy as np

from siamfda._util.cache import make_key, read_entry, write_entry
from siamfda.backends.base import Backend, Maps
from siamfda.errors import BackendError
from siamfda.frames.base import Window
from siamfda.graphs.digest import rewriting_digest
from siamfda.plan import Plan

TOLERANCES = {
    "fp32": {"cls": 1e-3, "loc": 1e-3, "features": 1e-3},
    "fp16": {"cls": 0.06, "loc": 0.015, "features": 0.06},
    "bf16": {"cls": 0.25, "loc": 0.1, "features": 0.25},
    "int8": {"cls": 0.25, "loc": 0.15, "features": 0.4},
}


class MismatchError(BackendError):
    """A backend's maps are not the reference's."""


def relative_error(values: np.ndarray, reference: np.ndarray) -> float:
    """‖values − reference‖ / ‖reference‖, and infinity where that would be NaN."""
    if values.shape != reference.shape:
        return np.inf
    reference = np.asarray(reference, np.float64)
    with np.errstate(all="ignore"):
        error = float(np.sqrt(np.square(values - reference).sum() / np.square(reference).sum()))
    return error if np.isfinite(error) else np.inf


def run_crops(backend: Backend, templates: np.ndarray, searches: np.ndarray) -> Maps:
    """The maps of uint8 [N, size, size, 3] crops."""
    kept = [backend.template(Window.whole(crop)) for crop in templates]
    return backend.search([Window.whole(crop) for crop in searches], kept)


def _reference_features(plan: Plan) -> np.ndarray:
    """A plan stores none, so they come from the plain graph on the CPU, once."""
    key = make_key("features", plan.digest, zlib.crc32(plan.samples.search.tobytes()), rewriting_digest())
    if stored := read_entry(key):
        return np.load(io.BytesIO(stored))
    from siamfda.backends.onnxruntime.reference import sample_features

    np.save(file := io.BytesIO(), features := sample_features(plan))
    write_entry(key, file.getvalue(), quietly=True)
    return features


def _errors(backend: Backend, plan: Plan, maps: Maps, rows: np.ndarray) -> dict[str, float]:
    errors = {
        "cls": relative_error(maps.cls, plan.samples.cls[rows]),
        "loc": relative_error(maps.loc, plan.samples.loc[rows]),
    }
    if maps.features is None:
        return errors
    if (backend.name, backend.device) == ("onnxruntime", "cpu"):  # the reference's own library
        return errors | {"features": 0.0 if np.isfinite(maps.features).all() else np.inf}
    return errors | {"features": relative_error(maps.features, _reference_features(plan)[rows])}


def verify(backend: Backend, plan: Plan) -> float:
    """Run the plan's samples at each batch size that the backend prepared. Returns the largest error."""
    crops, worst = plan.samples.search, 0.0
    templates = [
        backend.template(Window.whole(crop)) for crop in plan.samples.template[: backend.batch_sizes[-1]]
    ]
    for batch in backend.batch_sizes:
        rows = np.arange(batch) % len(templates)
        maps = backend.search([Window.whole(crops[row]) for row in rows], [templates[row] for row in rows])
        for name, error in _errors(backend, plan, maps, rows).items():
            tolerance = TOLERANCES[backend.precision][name]
            if error > tolerance:
                raise MismatchError(
                    f"{backend.name} failed its check: its {backend.precision} {name} map at batch {batch} "
                    f"is off by {error:.2g}, and {tolerance:g} is allowed; try another backend or precision"
                )
            worst = max(worst, error)
    return worst
