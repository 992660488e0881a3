"""The window, driven by a real pointer and keys under Xvfb."""

import shutil
import subprocess
import time
from pathlib import Path

import pytest

from tests.helpers import SCENE, command, iou, read_rows, row_boxes, write_clip

pytest.importorskip("tkinter")
pytestmark = pytest.mark.skipif(
    not (shutil.which("Xvfb") and shutil.which("xdotool")), reason="needs Xvfb and xdotool"
)


@pytest.fixture
def display(monkeypatch):
    with subprocess.Popen(
        ["Xvfb", "-displayfd", "1", "-screen", "0", "1024x768x24", "-nolisten", "tcp"],
        stdout=subprocess.PIPE,
        text=True,
    ) as server:
        monkeypatch.setenv("DISPLAY", f":{server.stdout.readline().strip()}")
        yield
        server.terminate()


def xdotool(line):
    subprocess.run(["xdotool", *line.split()], check=True, timeout=60, stdout=subprocess.DEVNULL)
    time.sleep(0.1)


def drag(x, y, w, h):
    xdotool(f"mousemove {x} {y} mousedown 1 mousemove {x + 9} {y + 9} mousemove {x + w} {y + h} mouseup 1")


def test_draw_step_correct_and_quit(display):
    write_clip(Path("clip.mp4"), 30, milliseconds=range(0, 30000, 1000)).with_suffix(".txt").unlink()
    with subprocess.Popen(command("fda-run", "clip.mp4", "--show", "-o", "o.csv")) as run:
        try:
            xdotool("search --sync --onlyvisible --name siamfda")
            drag(500, 20, 40, 40)
            xdotool("key BackSpace")
            drag(300, 200, 50, 60)
            drag(400, 50, 50, 60)
            xdotool("key Return End Home Right Right Right Left 2")
            drag(*SCENE.box(2).rounded())
            xdotool("key Right Right 1 e")
            table, deadline = Path("clip.corrections.csv"), time.monotonic() + 60
            while not (table.exists() and len(read_rows(table)) == 4):
                assert run.poll() is None and time.monotonic() < deadline
                time.sleep(0.05)
            xdotool("key f")
            assert run.wait(60) == 0
        finally:
            run.kill()
    rows = read_rows(Path("o.csv"))
    first, second = (row_boxes([row for row in rows if row["target"] == name]) for name in "12")
    assert first[0].tolist() == [300, 200, 50, 60] and len(first) == 4
    assert second[0].tolist() == [400, 50, 50, 60] and tuple(second[2]) == SCENE.box(2).rounded()
    assert len(second) == 30 and iou(second[-1], SCENE.box(29)) > 0.6
