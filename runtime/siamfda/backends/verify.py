"""Checking a loaded backend against the maps stored in its plan."""

import io
import zlib
from collections.abc import Iterator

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


def _map_errors(maps: Maps, cls: np.ndarray, loc: np.ndarray) -> dict[str, float]:
    return {"cls": relative_error(maps.cls, cls), "loc": relative_error(maps.loc, loc)}


def _errors(backend: Backend, plan: Plan, maps: Maps, rows: np.ndarray) -> dict[str, float]:
    errors = _map_errors(maps, plan.samples.cls[rows], plan.samples.loc[rows])
    if maps.features is None:
        return errors
    if (backend.name, backend.device) == ("onnxruntime", "cpu"):  # the reference's own library
        return errors | {"features": 0.0 if np.isfinite(maps.features).all() else np.inf}
    return errors | {"features": relative_error(maps.features, _reference_features(plan)[rows])}


def _trials(backend: Backend, plan: Plan) -> Iterator[tuple[str, dict[str, float]]]:
    """Each way in which the backend will be run, with its maps' errors."""
    crops = plan.samples.search
    templates = [
        backend.template(Window.whole(crop)) for crop in plan.samples.template[: backend.batch_sizes[-1]]
    ]
    for batch in backend.batch_sizes:
        rows = np.arange(batch) % len(templates)
        maps = backend.search([Window.whole(crops[row]) for row in rows], [templates[row] for row in rows])
        yield f"at batch {batch}", _errors(backend, plan, maps, rows)
    if backend.runs_narrow and plan.geometry.narrow_size:
        maps = backend.search_narrow([Window.whole(plan.geometry.narrow_part(crops)[0])], templates[:1])
        yield "of the narrow crop", _map_errors(maps, *(expected[:1] for expected in plan.narrow_maps))


def verify(backend: Backend, plan: Plan) -> float:
    """Run the plan's samples at each batch size and crop size of the backend. Returns the largest error."""
    worst = 0.0
    for trial, errors in _trials(backend, plan):
        for name, error in errors.items():
            tolerance = TOLERANCES[backend.precision][name]
            if error > tolerance:
                raise MismatchError(
                    f"{backend.name} failed its check: its {backend.precision} {name} map {trial} "
                    f"is off by {error:.2g}, and {tolerance:g} is allowed; try another backend or precision"
                )
            worst = max(worst, error)
    return worst
