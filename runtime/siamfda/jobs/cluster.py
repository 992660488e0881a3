"""The same jobs on a Ray cluster: one actor a GPU or, with no GPUs, one a machine."""

import logging
import socket
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

import ray
from ray.exceptions import RayError, RayTaskError

from siamfda.errors import BackendError, InputError, SiamFDAError
from siamfda.jobs.job import Job
from siamfda.jobs.playback import Outcome
from siamfda.jobs.scheduler import FILES_AT_ONCE, run_jobs
from siamfda.model import Model

log = logging.getLogger(__name__)
ATTEMPTS = 3
POLL_SECONDS, CONNECT_SECONDS = 0.2, 5


class Worker:
    def __init__(self, loading: dict[str, Any], rules: dict[str, Any], cores: int) -> None:
        self.loading: dict[str, Any] = loading | {"threads": loading["threads"] or cores}
        self.rules = rules
        self.model: Model | None = None

    def run(self, jobs: list[Job]) -> tuple[str, list[Outcome]]:
        self.model = self.model or Model(
            **self.loading
        )  # here, so that its error reaches the driver as it is
        return str(self.model), list(run_jobs(deque(jobs), self.model, self.rules, threading.Event()))


def _shapes(device: str) -> list[tuple[int, int]]:
    """Each actor's cores and GPUs."""
    machines = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    sizes = [(int(machine.get("CPU", 0)), int(machine.get("GPU", 0))) for machine in machines]
    on_gpus = [(cores // gpus, 1) for cores, gpus in sizes for _ in range(gpus)]
    return on_gpus if on_gpus and device != "cpu" else [(cores, 0) for cores, _ in sizes if cores]


def _absolute(job: Job) -> Job:
    """A worker has its own current folder."""
    source = str(job.path.absolute()) if job.path else job.source
    return replace(job, source=source, boxes_file=job.boxes_file and job.boxes_file.absolute())


def _knock(address: str) -> None:
    """Ray itself would retry a wrong address for minutes."""
    if address not in ("auto", "local"):
        url = urlsplit(address if "://" in address else f"//{address}")
        socket.create_connection((url.hostname, url.port or 0), CONNECT_SECONDS).close()


def run_on_ray(
    jobs: list[Job],
    address: str,
    loading: dict[str, Any],
    rules: dict[str, Any],
    stop: threading.Event,
    on_outcome: Callable[[Outcome], None],
) -> list[str]:
    """Returns what the workers ran. Only this process names a result final, so each arrives once."""
    if any(job.path is None for job in jobs):
        raise InputError("a cluster runs files and folders only; run live sources without --ray")
    try:
        _knock(address)
        connection = ray.init(address, logging_level=logging.CRITICAL, log_to_driver=False)
    except (OSError, ValueError, RuntimeError):
        raise BackendError(
            f"there is no Ray cluster at {address}; check the address, or drop --ray"
        ) from None
    with connection:
        shared = ray.put(loading)
        idle = [
            ray.remote(Worker)
            .options(num_cpus=cores, num_gpus=gpus, max_restarts=-1)
            .remote(shared, rules, cores)
            for cores, gpus in _shapes(loading["device"])
        ]
        if not idle:
            raise BackendError(f"the Ray cluster at {address} has no CPU or GPU to offer; start a worker")
        return _dispatch(jobs, idle, stop, on_outcome)


def _dispatch(
    jobs: list[Job], workers: list[Any], stop: threading.Event, on_outcome: Callable[[Outcome], None]
) -> list[str]:
    """A worker gets jobs only once it has answered a call, so none waits on a machine that is gone."""
    waiting, attempts = deque(jobs), dict.fromkeys(jobs, 0)
    originals = {_absolute(job).source: job for job in jobs}
    running: dict[Any, tuple[Any, list[Job]]] = {worker.run.remote([]): (worker, []) for worker in workers}
    idle, models = [], {}
    while (waiting or any(group for _, group in running.values())) and not stop.is_set():
        for call in ray.wait(list(running), timeout=POLL_SECONDS)[0]:
            worker, group = running.pop(call)
            try:
                models[worker], outcomes = ray.get(call)
            except RayTaskError as error:
                raise error.cause if isinstance(error.cause, SiamFDAError) else error from None
            except RayError:
                log.warning("a worker died; its %d videos will run again", len(group))
                running[worker.run.remote([])] = (worker, [])
                waiting.extend(job for job in group if attempts[job] < ATTEMPTS)
                outcomes = [
                    Outcome(_absolute(job), error=f"its worker died {ATTEMPTS} times")
                    for job in group
                    if attempts[job] == ATTEMPTS
                ]
            else:
                idle.append(worker)
            for outcome in outcomes:
                on_outcome(replace(outcome, job=originals[outcome.job.source]))
        while idle and waiting:
            # A job that has been tried goes alone, in case it is what kills workers.
            size = (
                1 if attempts[waiting[0]] else min(FILES_AT_ONCE, max(len(waiting) // (2 * len(workers)), 1))
            )
            worker, group = idle.pop(), [waiting.popleft() for _ in range(size)]
            for job in group:
                attempts[job] += 1
            running[worker.run.remote(list(map(_absolute, group)))] = (worker, group)
    return list(models.values())
