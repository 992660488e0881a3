"""Memory over a long run of fda-run, in which the target comes and goes."""

import subprocess
import sys
from pathlib import Path

import pytest

from siamfda.check.scene import Scene
from tests.helpers import box_text, command, write_video

FRAMES, LOOP = 100_000, 500


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_stays_flat(note, tmp_path):
    scene = Scene(320, 180)
    there = [scene.frame(abs(index % 100 - 50)) for index in range(LOOP - 20)]
    once = write_video(tmp_path / "once.ts", there + [scene.ground] * 20).read_bytes()
    (video := tmp_path / "long.ts").write_bytes(once * (FRAMES // LOOP))
    readings = []
    arguments = command("fda-run", video, "--box", box_text(scene.box(50)), "--device", "cpu")
    with subprocess.Popen(arguments, stdout=subprocess.PIPE) as run:
        for line, _ in enumerate(run.stdout):
            if line in (FRAMES // 20, FRAMES - 5000):  # the pipe keeps it from running on and ending
                readings.append(int(Path(f"/proc/{run.pid}/statm").read_text().split()[1]) * 4096 / 2**20)
    early, late = readings
    note(f"resident memory of fda-run at frames 5,000 and 95,000 of {line:,}: {early:.0f} and {late:.0f} MB")
    assert late < early + 10
