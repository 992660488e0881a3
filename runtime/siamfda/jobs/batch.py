"""Many sources into one folder, on every local GPU or on a Ray cluster."""

import sys
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from tqdm import tqdm

from siamfda._util.files import refuse_overwriting
from siamfda.jobs.job import Job
from siamfda.jobs.ledger import Ledger
from siamfda.jobs.playback import Outcome, Playback
from siamfda.jobs.scheduler import run_jobs
from siamfda.model import Model
from siamfda.plan import read_plan


def local_models(loading: dict[str, Any]) -> list[Model]:
    """One model, or with a device left open and a GPU in use, one on each GPU."""
    first = Model(**loading)
    others = range(1, first.backend.gpu_count) if loading["device"] in ("auto", "cuda") else ()
    rest = {name: value for name, value in loading.items() if name != "device"}
    return [first, *(Model(**rest, device=f"cuda:{index}") for index in others)]


def run_locally(
    jobs: list[Job],
    models: list[Model],
    rules: dict[str, Any],
    stop: threading.Event,
    on_frame: Callable[[Playback], None],
    on_outcome: Callable[[Outcome], None],
) -> None:
    waiting = deque(sorted(jobs, key=lambda job: job.path is not None))  # live sources cannot wait

    def work(model: Model) -> None:
        try:
            with model:
                for outcome in run_jobs(waiting, model, rules, stop, on_frame):
                    on_outcome(outcome)
        except BaseException:
            stop.set()
            raise

    with ThreadPoolExecutor(len(models)) as pool:
        list(pool.map(work, models))


class _Tally:
    """One progress bar, and the outcomes. Any thread may report to it."""

    def __init__(self, ledger: Ledger, jobs: int) -> None:
        self.ledger, self.lock = ledger, threading.Lock()
        self.outcomes: list[Outcome] = []
        self.shares: dict[str, float] = {}
        layout = "{l_bar}{bar}| {n:.1f}/{total} videos [{elapsed}<{remaining}]"
        self.bar = tqdm(total=jobs, bar_format=layout, disable=None, leave=False)

    def _reach(self, job: Job, share: float) -> None:
        self.bar.update(min(share - self.shares.get(job.source, 0), self.bar.total - self.bar.n))
        self.shares[job.source] = share

    def on_frame(self, playback: Playback) -> None:
        if playback.source.count:
            with self.lock:
                self._reach(playback.job, min(playback.outcome.frames / playback.source.count, 1))

    def on_outcome(self, outcome: Outcome) -> None:
        with self.lock:
            self.ledger.settle(outcome)
            self.outcomes.append(outcome)
            self._reach(outcome.job, 1)


def run_batch(
    jobs: list[Job],
    folder: Path,
    formats: list[str],
    inputs: list[Path],
    loading: dict[str, Any],
    rules: dict[str, Any],
    address: str | None,
    stop: threading.Event,
) -> int:
    """Returns the number of jobs that failed."""
    plan = read_plan(loading["plan"])
    ledger = Ledger(
        folder.resolve(),
        formats,
        repr((plan.digest, plan.settings, plan.fp16, plan.int8, loading["precision"], rules)),
    )
    pending = [job for job in map(ledger.assign, jobs) if job]
    written = {path for job in pending for path in (*job.outputs, *ledger.finals(job))}
    refuse_overwriting(written, inputs + [path for job in jobs for path in job.inputs()])

    tally, loading, workers = _Tally(ledger, len(pending)), loading | {"plan": plan}, []
    with tally.bar:
        if pending and address:
            from siamfda.jobs.cluster import run_on_ray

            workers = run_on_ray(pending, address, loading, rules, stop, tally.on_outcome)
        elif pending:
            models = local_models(loading)
            workers = list(map(str, models))
            run_locally(pending, models, rules, stop, tally.on_frame, tally.on_outcome)

    finished = sum(outcome.finished for outcome in tally.outcomes)
    frames = sum(outcome.frames for outcome in tally.outcomes)
    failed = [outcome for outcome in tally.outcomes if outcome.error]
    lines = [
        f"{outcome.job}: {note}"
        for outcome in tally.outcomes
        for note in outcome.notes
        if "first box" not in note
    ]
    lines += [
        *workers,
        f"{finished} finished, {len(jobs) - len(pending)} finished before, {len(failed)} failed, "
        f"{len(pending) - finished - len(failed)} left; {frames} frames in {folder}",
        *(f"failed: {o.job}: {o.error}" + (f" ({o.progress()})" if o.frames else "") for o in failed),
    ]
    print("\n".join(lines), file=sys.stderr)
    return len(failed)
