"""Many sources, on one machine and on a Ray cluster."""

import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

from siamfda.cli.run import main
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
    clips = [write_clip(Path(f"{name}.mp4"), 30, muxer={"movflags": "faststart"}) for name in "abcd"]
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
