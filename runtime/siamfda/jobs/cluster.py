"""The same jobs on a Ray cluster: one actor a GPU or, with no GPUs, one a machine."""

import logging
import socket
import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

import ray
from ray.exceptions import RayError, RayTaskError

from siamfda.errors import BackendError, InputError, SiamFDAError
from siamfda.jobs.job import Job
from siamfda.jobs.options import ModelOptions, TrackerOptions
from siamfda.jobs.scheduler import FILES_AT_ONCE, Outcome, run_jobs
from siamfda.model import Model

log = logging.getLogger(__name__)
ATTEMPTS = 3
POLL_SECONDS, RETRY_SECONDS, CONNECT_SECONDS = 0.2, 2.0, 5.0
PATIENCE_SECONDS = 600.0  # with every worker gone; one that restarts may have to build its engines


class Worker:
    def __init__(self, loading: ModelOptions, options: TrackerOptions, cores: int) -> None:
        self.loading = replace(loading, threads=loading.threads or cores)
        self.options = options
        self.model: Model | None = None

    def run(self, jobs: list[Job]) -> tuple[str, list[Outcome]]:
        # It loads here, and not in the constructor, so that an error reaches the driver as it is.
        self.model = self.model or self.loading.load()
        return str(self.model), list(run_jobs(deque(jobs), self.model, self.options, threading.Event()))


def _actor_resources(device: str) -> list[tuple[int, int]]:
    """Each actor's cores and GPUs."""
    machines = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    sizes = [(int(machine.get("CPU", 0)), int(machine.get("GPU", 0))) for machine in machines]
    on_gpus = [(cores // gpus, 1) for cores, gpus in sizes for _ in range(gpus)]
    return on_gpus if on_gpus and device != "cpu" else [(cores, 0) for cores, _ in sizes if cores]


def _absolute(job: Job) -> Job:
    """A worker has its own current folder."""
    source = str(job.path.absolute()) if job.path else job.source
    return replace(job, source=source, boxes_file=job.boxes_file and job.boxes_file.absolute())


def _require_listener(address: str) -> None:
    """Ray itself would retry a wrong address for minutes."""
    if address not in ("auto", "local"):
        url = urlsplit(address if "://" in address else f"//{address}")
        socket.create_connection((url.hostname, url.port or 0), CONNECT_SECONDS).close()


def run_on_ray(
    jobs: list[Job],
    address: str,
    loading: ModelOptions,
    options: TrackerOptions,
    stop: threading.Event,
    on_outcome: Callable[[Outcome], None],
) -> list[str]:
    """Returns what the workers ran. Only this process names a result final, so each arrives once."""
    if any(job.path is None for job in jobs):
        raise InputError("a cluster runs files and folders only; run live sources without --ray")
    try:
        _require_listener(address)
        connection = ray.init(address, logging_level=logging.CRITICAL, log_to_driver=False)
    except (OSError, ValueError, RuntimeError):
        raise BackendError(
            f"there is no Ray cluster at {address}; check the address, or drop --ray"
        ) from None
    with connection:
        shared = ray.put(loading)
        workers = [
            ray.remote(Worker)
            .options(num_cpus=cores, num_gpus=gpus, max_restarts=-1)
            .remote(shared, options, cores)
            for cores, gpus in _actor_resources(loading.device)
        ]
        if not workers:
            raise BackendError(f"the Ray cluster at {address} has no CPU or GPU to offer; start a worker")
        return Dispatcher(jobs, workers, on_outcome).run(stop)


class Dispatcher:
    """A worker gets jobs only once it has answered a call, so that none waits on a machine that is gone."""

    def __init__(self, jobs: list[Job], workers: list[Any], on_outcome: Callable[[Outcome], None]) -> None:
        self._workers, self._on_outcome = workers, on_outcome
        self._waiting = deque(jobs)
        self._attempts: Counter[str] = Counter()  # by source
        self._calls: dict[Any, tuple[Any, list[Job]]] = {}  # each one's worker and jobs
        self._idle: list[Any] = []
        self._to_ask = dict.fromkeys(workers, 0.0)  # when to ask each whether it is there
        self._silent_since: dict[Any, float] = {}
        self._models: dict[Any, str] = {}

    def run(self, stop: threading.Event) -> list[str]:
        """Returns what the workers ran."""
        while (self._waiting or any(jobs for _, jobs in self._calls.values())) and not stop.is_set():
            self._ask_workers()
            self._hand_out_jobs()
            if not self._calls:
                time.sleep(POLL_SECONDS)
                continue
            for call in ray.wait(list(self._calls), timeout=POLL_SECONDS)[0]:
                self._collect(call)
        return list(self._models.values())

    def _send(self, worker: Any, jobs: list[Job]) -> None:
        self._attempts.update(job.source for job in jobs)
        self._calls[worker.run.remote(list(map(_absolute, jobs)))] = (worker, jobs)

    def _ask_workers(self) -> None:
        now = time.monotonic()
        if all(now - self._silent_since.get(worker, now) > PATIENCE_SECONDS for worker in self._workers):
            raise BackendError(
                f"no Ray worker has answered for {PATIENCE_SECONDS:g} s; check the cluster, and run again"
            )
        for worker, due in list(self._to_ask.items()):
            if due <= now:
                del self._to_ask[worker]
                self._send(worker, [])

    def _hand_out_jobs(self) -> None:
        while self._idle and self._waiting:
            share = min(FILES_AT_ONCE, max(len(self._waiting) // (2 * len(self._workers)), 1))
            jobs = [self._waiting.popleft()]
            # Jobs that have been tried are last in line. Each goes alone, in case it is what kills workers.
            while len(jobs) < share and not self._attempts[self._waiting[0].source]:
                jobs.append(self._waiting.popleft())
            self._send(self._idle.pop(), jobs)

    def _collect(self, call: Any) -> None:
        worker, jobs = self._calls.pop(call)
        try:
            self._models[worker], outcomes = ray.get(call)
        except RayTaskError as error:
            raise error.cause if isinstance(error.cause, SiamFDAError) else error from None
        except RayError:
            self._lose(worker, jobs)
            return
        self._silent_since.pop(worker, None)
        self._idle.append(worker)
        originals = {_absolute(job).source: job for job in jobs}
        for outcome in outcomes:
            self._on_outcome(replace(outcome, job=originals[outcome.job.source]))

    def _lose(self, worker: Any, jobs: list[Job]) -> None:
        # Ray fails a call to an unreachable worker at once, so asking again must wait.
        self._to_ask[worker] = time.monotonic() + RETRY_SECONDS
        self._silent_since.setdefault(worker, time.monotonic())
        if jobs:
            log.warning("a worker died; its %d videos will run again", len(jobs))
        for job in jobs:
            if self._attempts[job.source] < ATTEMPTS:
                self._waiting.append(job)
            else:
                self._on_outcome(Outcome(job, error=f"its worker died {ATTEMPTS} times"))
