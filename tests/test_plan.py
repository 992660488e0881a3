"""The plan file, the cache, loading, and fda-export."""

import json
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import siamfda
from siamfda import plan as plans
from siamfda.backends.verify import relative_error, run_crops
from siamfda.plan import read_plan, write_plan
from siamfda_export.cli import main as export
from tests.helpers import DATA, assert_maps


def repack(changes, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile("changed.plan", "w", method) as archive:
        for name, content in (dict(read_plan().members()) | changes).items():
            if content is not None:
                archive.writestr(name, content)
    return "changed.plan"


def manifest(**changes):
    return {"manifest.json": json.dumps(read_plan().manifest() | changes)}


def test_a_plan_round_trips_to_the_byte():
    write_plan(read_plan(), Path("copy.plan"))
    assert dict(read_plan("copy.plan").members()) == dict(read_plan().members())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (lambda: manifest(format=2), "format 2.*upgrade"),
        (
            lambda: manifest(geometry={"template_size": 10**6, "search_size": 1, "stride": 1, "map_size": 1}),
            "template_size",
        ),
        (
            lambda: manifest(settings={"window": float("nan"), "penalty": 0, "rate": 0, "threshold": 0}),
            "window",
        ),
        (
            lambda: manifest(geometry=read_plan().geometry.stored() | {"narrow_size": 175}),
            "narrow_size is 175",
        ),
        (lambda: {"samples/narrow_loc.raw": None}, "narrow_loc"),
        (lambda: manifest(ranges={"search": [0, float("inf")]}), "range"),
        (lambda: {"manifest.json": "[" * 100_000}, "damaged"),
        (lambda: {"search.onnx": None}, "search.onnx"),
        (lambda: {"search.onnx": b"\xff" * 9}, "not ONNX"),
        (lambda: {"search.onnx": b""}, "not ONNX"),
        (lambda: {"samples/cls.raw": b"1234"}, "damaged"),
    ],
)
def test_a_bad_plan_is_refused(changes, message):
    with pytest.raises(siamfda.PlanError, match=message):
        siamfda.Model(repack(changes()), device="cpu")


def test_a_zip_bomb_and_a_huge_plan_are_refused(monkeypatch):
    with pytest.raises(siamfda.PlanError, match="too large"):
        read_plan(repack({"engines/bomb": bytes(60 << 20)}, zipfile.ZIP_DEFLATED))
    monkeypatch.setattr(plans, "MAX_PLAN_BYTES", 1 << 20)
    with pytest.raises(siamfda.PlanError, match="limit"):
        read_plan()


def test_unpacking_stays_in_its_folder(tmp_path):
    plan = repack({"engines/../../../escaped": b"x", "../escaped": b"x", "engines/fine": b"x"})
    assert export(["--engine", plan, "--unpack", "a/b"]) == 0
    assert Path("a/b/engines/fine").exists() and Path("a/b/search.onnx").exists()
    assert not list(tmp_path.parent.rglob("escaped"))


def test_fuzzed_plans_are_refused_or_whole():
    small = replace(read_plan(), graphs={"template": b"t", "search": b"s"}, ranges={}, int8=False)
    write_plan(small, path := Path("fuzz.plan"))
    original, rng, refused = path.read_bytes(), np.random.default_rng(0), 0
    for _ in range(400):
        content = bytearray(original)
        for place in rng.integers(-600, 600, rng.integers(1, 4)):  # the headers are at the two ends
            content[place] = rng.integers(256)
        path.write_bytes(content[: rng.integers(len(content))] if rng.random() < 0.1 else content)
        try:
            assert dict(read_plan(path).members()) == dict(small.members())
        except siamfda.PlanError:
            refused += 1
    assert refused > 200


@pytest.mark.parametrize("spoil", [lambda maps: maps * 1.01, lambda maps: maps * np.nan])
def test_a_backend_that_disagrees_with_the_samples_is_not_used(spoil):
    plan = read_plan()
    with pytest.raises(siamfda.BackendError, match="failed its check"):
        siamfda.Model(
            replace(plan, samples=plan.samples._replace(loc=spoil(plan.samples.loc))),
            device="cpu",
            precision="fp32",
        )


def test_the_narrow_crop_is_checked_too():
    plan = read_plan()
    cls, loc = plan.narrow_maps
    with pytest.raises(siamfda.BackendError, match="loc map of the narrow crop"):
        siamfda.Model(replace(plan, narrow_maps=(cls, loc * 1.01)), device="cpu", precision="fp32")


def test_a_spoilt_calibration_is_swapped_only_if_it_was_not_named(monkeypatch, caplog):
    monkeypatch.setattr("siamfda.backends.cpu_features.has_fast_int8", lambda: True)
    plan = read_plan()
    plan = replace(
        plan, ranges={name: limits if name == "search" else (0, 0.01) for name, limits in plan.ranges.items()}
    )
    assert siamfda.Model(plan, device="cpu").backend.precision == "fp32" and "form) in int8" in caplog.text
    with pytest.raises(siamfda.BackendError, match="int8"):
        siamfda.Model(plan, device="cpu", precision="int8")


@pytest.mark.parametrize("precision", ["fp32", "int8"])
@pytest.mark.parametrize("file", ["format1.plan", "lite-0.1.0.plan"])
def test_a_plan_of_the_first_release_opens_whole(file, precision):
    plan = read_plan(DATA / file)
    with zipfile.ZipFile(DATA / file) as archive:
        assert dict(plan.members()) == {name: archive.read(name) for name in archive.namelist()}
    with siamfda.Model(plan, device="cpu", precision=precision) as model:
        assert_maps(run_crops(model.backend, *plan.samples[:2]), plan.samples[2:], precision)


def test_nan_is_never_close():
    assert (
        relative_error(np.array([np.nan]), np.ones(1))
        == relative_error(np.ones(1), np.array([np.nan]))
        == np.inf
    )
