"""Many sources, on one machine and on a Ray cluster."""

import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

from siamfda.cli.run import main
from siamfda.jobs.job import Job
from siamfda.jobs.result_folder import ResultFolder
from tests.helpers import (
    assert_refused,
    command,
    free_port,
    posix_only,
    read_rows,
    row_boxes,
    words,
    write_clip,
)


def results(folder="out"):
    return {path.name: path.read_text() for path in Path(folder).glob("*.csv")}


def test_a_batch_matches_single_runs_and_a_bad_video_fails_alone(capfd):
    clips = [
        write_clip(Path(f"{name}/clip.mp4"), 5 + first // 10, first) for name, first in (("a", 0), ("b", 40))
    ]
    Path("bad.mp4").write_text("junk")
    assert main(words(clips[0], "bad.mp4", clips[1], clips[0].absolute(), "--output-dir", "out")) == 1
    assert capfd.readouterr().err.splitlines()[-1].startswith("failed: bad.mp4")
    batch = sorted((row_boxes(read_rows(path)) for path in Path("out").glob("*.csv")), key=len)
    for clip, boxes in zip(clips, batch, strict=True):
        assert main(words(clip, "-o", "single.csv")) == 0
        assert np.allclose(row_boxes(read_rows(Path("single.csv"))), boxes, atol=0.02)


def test_a_rerun_skips_only_what_is_finished_and_unchanged(capfd):
    clips = [write_clip(Path(f"{name}.mp4"), 12, muxer={"movflags": "faststart"}) for name in "abcd"]
    whole = clips[0].read_bytes()
    clips[0].write_bytes(whole[: len(whole) // 2])
    arguments = words(*clips, "--output-dir", "out")
    assert main(arguments) == 1
    assert sorted(results()) == ["a.partial.csv", "b.csv", "c.csv", "d.csv"]
    clips[0].write_bytes(whole)
    Path("out/b.csv").write_text("")
    Path("c.txt").write_text("300,200,50,50")
    assert main(arguments) == 0
    assert "3 finished, 1 finished before" in capfd.readouterr().err
    assert results()["a.csv"] == results()["b.csv"] == results()["d.csv"] != results()["c.csv"]
    assert main([*arguments, "--no-recover"]) == 0 and "4 finished, 0" in capfd.readouterr().err


def test_names_never_take_anothers_results_or_an_input():
    for folder, first in (("a", 0), ("b", 30)):
        assert main(words(write_clip(Path(folder, "clip.mp4"), 3, first), "--output-dir", "out")) == 0
    assert len(set(results().values())) == 2
    before = Path("a/clip.txt").read_text(), Path("a/clip.mp4").read_bytes()
    assert main(["a/clip.mp4", "--output-dir", "a", "--format", "txt", "--format", "mp4"]) == 0
    assert (Path("a/clip.txt").read_text(), Path("a/clip.mp4").read_bytes()) == before


def test_a_table_of_jobs():
    for name in "ab":
        write_clip(Path(f"day/{name}.mp4"), 3)
    Path("day/jobs.csv").write_text(
        "Source;Name;X;Y;W;H\na.mp4;left;1,5;2;30;40\nb.mp4\na.mp4;right;300;2;30;40\n"
    )
    assert main(["--jobs", "day/jobs.csv", "--output-dir", "out"]) == 0
    assert [(row["target"], row["x"]) for row in read_rows(Path("out/a.csv"))[:2]] == [
        ("left", "1.5"),
        ("right", "300.0"),
    ]
    assert len(read_rows(Path("out/b.csv"))) == 3


def test_a_table_of_jobs_has_corners_and_rows_that_end_a_target():
    write_clip(Path("a.mp4"), 4)
    Path("jobs.csv").write_text("source,frame,name,x1,y1,x2,y2\na.mp4,0,b,70,150,130,200\na.mp4,2,b,,,,\n")
    assert main(["--jobs", "jobs.csv", "--output-dir", "out"]) == 0
    boxes = row_boxes(read_rows(Path("out/a.csv")))
    assert len(boxes) == 2 and boxes[0].tolist() == [70, 150, 60, 50]


def test_another_backend_device_or_version_is_not_finished_before(capfd, monkeypatch):
    arguments = words(write_clip(Path("a.mp4"), 1), "--output-dir", "out")

    def runs_again(*more):
        arguments.extend(more)
        assert main(arguments) == 0
        return "1 finished, 0" in capfd.readouterr().err

    assert runs_again() and not runs_again()
    assert runs_again("--device", "cpu") and runs_again("--backend", "onnxruntime") and runs_again("--smooth")
    monkeypatch.setattr("siamfda.jobs.batch.__version__", "99")
    assert runs_again() and not runs_again()


def test_another_format_or_a_rerun_never_replaces_the_users_files():
    arguments = words(write_clip(Path("a.mp4"), 2), "--output-dir", "out")
    assert main(arguments) == 0
    users = {Path(f"out/a.{ending}"): f"my {ending}" for ending in ("mp4", "txt", "csv")}
    for path, text in users.items():
        path.write_text(text)
    assert main([*arguments, "--format", "mp4", "--format", "txt"]) == main(arguments) == 0
    assert {path: path.read_text() for path in users} == users
    assert len(list(Path("out").glob("a-*"))) == 3


def test_two_batches_share_a_folder_but_never_a_file(capfd):
    clips = [write_clip(Path(name), 2) for name in ("a.mp4", "b.mp4", "day/a.mp4")]
    other = ResultFolder(Path("out"), ["csv"], "another method")
    with other.opened():
        (partial,) = other.assign(Job("a.mp4")).outputs
        assert main(words(*clips, "--output-dir", "out")) == 1
        assert "failed: a.mp4: another fda-run is writing" in capfd.readouterr().err
        assert len(results()) == 2 and "a.csv" not in results() and not partial.exists()
    assert main(words(*clips, "--output-dir", "out")) == 0
    assert "1 finished, 2 finished before" in capfd.readouterr().err and "a.csv" in results()


@posix_only
def test_a_loop_of_links_fails_alone(capfd):
    Path("loop.mp4").symlink_to("loop.mp4")
    assert main(words("loop.mp4", write_clip(Path("a.mp4"), 2), "--output-dir", "out")) == 1
    assert "failed: loop.mp4" in capfd.readouterr().err and list(results()) == ["a.csv"]


def test_no_secret_is_printed_or_stored(capfd):
    host = f"127.0.0.1:{free_port()}"
    urls = [
        f"http://{host}/a?user=me@x.org&key=SECRET",
        f"http://me:SECRET@{host}/a",
        f"http://{host}/SECRET/a?pwd=P@SECRET",
        f"http:/me:SECRET@{host}/a",
        f" http://{host}/b?key=SECRET",
        f"http//{host}/a?key=SECRET" + "x" * 300,
    ]
    Path("jobs.csv").write_text("source\n" + "\n".join(urls))
    for sources in (urls, ["--jobs", "jobs.csv"]):
        assert main([*sources, "--box", "9,9,9,9", "--output-dir", "out"]) == 1
    for url in urls:
        Path("jobs.csv").write_text(f"source\n{url}")
        assert main(["--jobs", "jobs.csv", "--box", "9,9,9,9"]) == 1
    stored = [f"{path} {path.is_file() and path.read_text()}" for path in Path("out").rglob("*")]
    printed = "".join(capfd.readouterr())
    assert printed.count("6 failed") == 2 and "SECRET" not in printed + "".join(stored)


def test_a_cluster_that_is_not_there_is_one_line(capfd):
    pytest.importorskip("ray")
    status = main(
        words(write_clip(Path("a.mp4"), 2), "--output-dir", "out", "--ray", f"127.0.0.1:{free_port()}")
    )
    assert_refused(status, capfd, "no Ray cluster")


@pytest.fixture
def cluster(monkeypatch):
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # on any system, keeps Ray on loopback
    pytest.importorskip("ray")
    from ray.cluster_utils import Cluster

    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    node = {"num_gpus": 0, "node_ip_address": "127.0.0.1", "object_store_memory": 100 << 20}
    cluster = Cluster(
        initialize_head=True, head_node_args={"num_cpus": 0, "include_dashboard": False, **node}
    )
    try:
        yield cluster, [cluster.add_node(num_cpus=1, **node) for _ in range(2)]
    finally:
        cluster.shutdown()


@posix_only
def test_every_result_arrives_once_when_a_ray_worker_is_killed(cluster):
    cluster, workers = cluster
    first = write_clip(Path("0.mp4"), 120)
    for number in range(1, 8):
        for ending in ("mp4", "txt"):
            Path(f"{number}.{ending}").hardlink_to(first.with_suffix(f".{ending}"))
    arguments = command("fda-run", *Path().glob("*.mp4"), "--output-dir", "out", "--ray", cluster.address)
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as run:
        while (
            run.poll() is None and len(list(Path("out").glob("*.partial.csv"))) < 3
        ):  # one worker holds two at most
            time.sleep(0.01)
        cluster.remove_node(workers[0], allow_graceful=False)
        error = run.stderr.read()
    assert run.returncode == 0 and "a worker died" in error and "8 finished" in error, error
    assert main(["0.mp4", "-o", "single.csv", "--threads", "1"]) == 0
    assert results() == {f"{number}.csv": Path("single.csv").read_text() for number in range(8)}
