"""The window, driven by a real pointer and keys under Xvfb."""

import shutil
import subprocess
import time
from pathlib import Path

import pytest

from tests.helpers import SCENE, command, iou, read_rows, row_boxes, write_video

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
    time.sleep(0.5)


def drag(x, y, w, h):
    xdotool(f"mousemove {x} {y} mousedown 1 mousemove {x + 9} {y + 9} mousemove {x + w} {y + h} mouseup 1")


def wait_for_rows(run, count):
    while run.poll() is None and not (Path("o.csv").exists() and len(read_rows(Path("o.csv"))) >= count):
        time.sleep(0.05)


def test_draw_watch_pause_correct_and_quit(display):
    write_video("still.mp4", [SCENE.frame(0)] * 100, milliseconds=range(0, 30000, 300))
    with subprocess.Popen(command("fda-run", "still.mp4", "--show", "-o", "o.csv")) as run:
        try:
            xdotool("search --sync --onlyvisible --name siamfda")
            drag(500, 20, 40, 40)
            xdotool("key BackSpace")
            drag(300, 200, 50, 60)
            drag(400, 50, 50, 60)
            xdotool("key Return")
            wait_for_rows(run, 4)
            xdotool("key space")
            xdotool("key 2")
            drag(72, 158, 62, 46)
            paused_at = len(read_rows(Path("o.csv")))
            xdotool("key space")
            wait_for_rows(run, paused_at + 6)
            xdotool("key q")
            assert run.wait(60) == 0
        finally:
            run.kill()
    boxes = row_boxes(read_rows(Path("o.csv")))
    assert boxes[:2].tolist() == [[300, 200, 50, 60], [400, 50, 50, 60]] and len(boxes) < 200
    assert boxes[paused_at + 1].tolist() == [72, 158, 62, 46] and iou(boxes[-1], SCENE.box(0)) > 0.7
