"""The guides' commands and programs, run as they are printed."""

import contextlib
import importlib
import os
import re
import shlex
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import cv2
import numpy as np

from siamfda.evaluation import report
from siamfda.labels.truth import read_truth
from tests.evaluation.printed import printed_tables
from tests.helpers import ROOT, SCENE, count_frames, iou, read_rows, row_boxes

GUIDES = ROOT / "docs/guides"
MODULES = {
    "fda-run": "siamfda.cli.run",
    "fda-eval": "siamfda.cli.eval",
    "fda-export": "siamfda_export.cli",
    "fda-train": "siamfda_train.cli",
}
BLOCK = re.compile(r"(?:as `([\w.]+)`:\s+)?```(\w+)\n(.*?)```", re.DOTALL)


def run_guide(name, capfd):
    """Returns what its last command or program printed."""
    for folder in ("samples", "docs"):
        Path(folder).symlink_to(ROOT / folder)
    for file_name, language, text in BLOCK.findall((GUIDES / f"{name}.md").read_text()):
        if language == "sh":
            for line in text.splitlines():
                capfd.readouterr()
                command, *arguments = map(os.path.expandvars, shlex.split(line))
                assert importlib.import_module(MODULES[command]).main(arguments) == 0, line
        elif language == "python":
            capfd.readouterr()
            exec(text, {})
        else:
            Path(file_name).write_text(text)
    return capfd.readouterr().out


def test_every_guide_is_listed_and_run_and_its_links_lead_somewhere():
    for guide in GUIDES.glob("*.md"):
        for link in re.findall(r"\]\(([^)#]+)", guide.read_text()):
            assert (GUIDES / link).exists(), (guide.name, link)
        if guide.name != "README.md":
            assert f"({guide.name})" in (GUIDES / "README.md").read_text()
            assert f'run_guide("{guide.stem}"' in Path(__file__).read_text()


def test_label_a_video(capfd):
    run_guide("label-a-video", capfd)
    rows = read_rows(Path("labels.csv"))
    assert [(row["frame"], row["class"]) for row in rows] == [(str(frame), "beetle") for frame in range(31)]
    assert iou(row_boxes(rows), np.loadtxt("samples/beetle.txt", delimiter=",")[:31]).mean() > 0.75


def test_blur_or_follow(capfd):
    run_guide("blur-or-follow", capfd)
    assert count_frames(Path("blurred.mp4")) == count_frames(Path("close-up.mp4")) == 50


def test_follow_several_players(capfd):
    printed = run_guide("follow-several-players", capfd)
    for truth, tracked in zip(*map(read_truth, (GUIDES / "players.csv", Path("tracks.csv"))), strict=True):
        assert iou(tracked.at(truth.frames)[0], truth.boxes).mean() > 0.6
    assert 90 < int(re.search(r"'blue': (\d+)", printed)[1]) < 150  # it moves 6 pixels in each of 20 frames


class Camera(BaseHTTPRequestHandler):
    """It shows the beetle as motion JPEG."""

    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        self.end_headers()
        with contextlib.suppress(ConnectionError):
            for index in range(120):
                picture = cv2.imencode(".jpg", SCENE.frame(index))[1].tobytes()
                head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(picture)
                self.wfile.write(head + picture + b"\r\n")
                time.sleep(0.04)

    def log_message(self, *_):
        pass


def test_live_camera(monkeypatch, capfd):
    with ThreadingHTTPServer(("127.0.0.1", 0), Camera) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("CAMERA", f"http://127.0.0.1:{server.server_port}/video")
        try:
            printed = run_guide("live-camera", capfd)
        finally:
            server.shutdown()
    assert printed.startswith("0.00 s: -218, +0\n")
    assert count_frames(Path("live.mp4")) == len(read_rows(Path("live.csv"))) > 0


def test_tune_and_fine_tune(monkeypatch, capfd):
    monkeypatch.setattr(report, "plot", lambda *_: None)
    tables = printed_tables(run_guide("tune-and-fine-tune", capfd))
    assert min(row["AUC"] for row in tables["overall"].values()) > 0.6 and "after" in tables["less before"]
    assert Path("tuned.plan").exists() and read_rows(Path("mine/log.csv"))[0]["validation_auc"]
