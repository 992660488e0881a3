"""Outputs replace only our own, unchanged files."""

import os
import shutil
from pathlib import Path

import pytest

from siamfda._util.files import (
    growing_output,
    is_ours,
    refuse_overwriting,
    rename_output,
    require_writable,
    write_outputs,
)
from siamfda.errors import InputError
from tests.helpers import posix_only

OUTPUT = Path("boxes.txt")


@pytest.fixture(autouse=True, params=["attributes", "mark files"])
def place_of_marks(request, monkeypatch):
    if request.param == "mark files":
        monkeypatch.delattr(os, "setxattr", raising=False)
        monkeypatch.delattr(os, "getxattr", raising=False)


def test_our_own_output_is_replaced():
    for content in (b"first", b"second"):
        write_outputs({OUTPUT: content})
    with growing_output(OUTPUT):
        OUTPUT.write_bytes(b"third")
        assert is_ours(OUTPUT)  # as it would stay if its writer were killed
    rename_output(OUTPUT, Path("final.txt"))
    assert is_ours(Path("final.txt")) and Path("final.txt").read_bytes() == b"third"


@pytest.mark.parametrize("origin", ["written", "edited", "copied"])
def test_a_users_file_is_never_replaced(origin):
    write_outputs({Path("ours.txt"): b"1,2,3,4"})
    if origin == "edited":
        write_outputs({OUTPUT: b"1,2,3,5"})
    if origin == "copied":
        shutil.copyfile("ours.txt", OUTPUT)
    else:
        OUTPUT.write_bytes(b"1,2,3,4")
    for attempt in (
        lambda: refuse_overwriting([OUTPUT]),
        lambda: write_outputs({OUTPUT: b"new"}),
        lambda: growing_output(OUTPUT).__enter__(),
        lambda: rename_output(Path("ours.txt"), OUTPUT),
    ):
        with pytest.raises(InputError, match="did not write"):
            attempt()
    assert OUTPUT.read_bytes() == b"1,2,3,4"


def test_files_that_belong_together_are_replaced_together():
    Path("a.onnx").write_bytes(b"old")
    with pytest.raises(OSError, match="none"):
        write_outputs({Path("a.onnx"): b"new", Path("none/a.plan"): b"new"})
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == {"a.onnx": b"old"}
    write_outputs({Path("a.onnx"): b"new", Path("a.plan"): b"new"})
    assert Path("a.onnx").read_bytes() == b"new"


def test_a_folder_is_no_output():
    with pytest.raises(InputError, match="is a folder"):
        refuse_overwriting([Path()])


@posix_only
def test_links_are_followed_and_a_loop_is_refused():
    Path("clip.mp4").write_bytes(b"footage")
    Path("link.plan").symlink_to("clip.mp4")
    with pytest.raises(InputError, match="did not write"):
        refuse_overwriting([Path("link.plan")])
    Path("loop.csv").symlink_to("loop.csv")
    refuse_overwriting([Path("loop.csv")])
    with pytest.raises(InputError, match="symbolic links"):
        require_writable(Path("loop.csv"))
