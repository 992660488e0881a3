"""Handing out jobs, with a stand-in for Ray. test_batch.py runs the real one."""

import threading
from types import SimpleNamespace

import pytest

from siamfda import BackendError
from siamfda.jobs.job import Job
from siamfda.jobs.scheduler import Outcome

ray = pytest.importorskip("ray")


@pytest.fixture
def cluster(monkeypatch):
    from siamfda.jobs import cluster

    monkeypatch.setattr(ray, "wait", lambda calls, timeout: (calls[:1], calls[1:]))
    monkeypatch.setattr(ray, "get", lambda call: call())
    for name, seconds in (("POLL", 0.001), ("RETRY", 0.02), ("PATIENCE", 0.2)):
        monkeypatch.setattr(cluster, f"{name}_SECONDS", seconds)
    return cluster


class Worker:
    def __init__(self, dies):
        self.dies, self.calls = dies, 0
        self.run = SimpleNamespace(remote=lambda jobs: lambda: self.answer(jobs))

    def answer(self, jobs):
        self.calls += 1
        if self.dies(jobs):
            raise ray.exceptions.RayError
        return "model", [Outcome(job, finished=True) for job in jobs]


def test_an_unreachable_worker_is_asked_at_intervals_and_then_given_up(cluster):
    worker = Worker(lambda jobs: True)
    with pytest.raises(BackendError, match="no Ray worker has answered"):
        cluster.Dispatcher([Job("a.mp4")], [worker], print).run(threading.Event())
    assert 2 <= worker.calls <= 12


def test_a_job_that_kills_workers_fails_alone(cluster):
    worker, outcomes = Worker(lambda jobs: any(job.path.name == "2.mp4" for job in jobs)), []
    cluster.Dispatcher([Job(f"{n}.mp4") for n in range(9)], [worker], outcomes.append).run(threading.Event())
    assert sorted((one.job.source, one.finished) for one in outcomes) == [
        (f"{n}.mp4", n != 2) for n in range(9)
    ]
