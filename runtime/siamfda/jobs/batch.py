"""Many sources into one folder, on every local GPU or on a Ray cluster."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from tqdm import tqdm

from siamfda._util.files import refuse_overwriting
from siamfda._util.version import __version__
from siamfda.jobs.job import Job
from siamfda.jobs.options import ModelOptions, TrackerOptions
from siamfda.jobs.playback import Playback
from siamfda.jobs.result_folder import ResultFolder
from siamfda.jobs.scheduler import Outcome, failing_alone, run_jobs
from siamfda.model import Model
from siamfda.plan import Plan, read_plan


@dataclass
class BatchReport:
    folder: Path
    jobs: int
    finished_before: int = 0
    outcomes: list[Outcome] = field(default_factory=list)
    models: list[str] = field(default_factory=list)

    @property
    def failed(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.error]

    def __str__(self) -> str:
        finished = sum(outcome.finished for outcome in self.outcomes)
        frames = sum(outcome.summary.frames for outcome in self.outcomes)
        left = self.jobs - finished - self.finished_before - len(self.failed)
        lines = [
            f"{outcome.job}: {line}"
            for outcome in self.outcomes
            if not outcome.error
            for line in outcome.summary.lines_to_heed()
        ]
        lines += self.models
        lines.append(
            f"{finished} finished, {self.finished_before} finished before, {len(self.failed)} failed, "
            f"{left} left; {frames} frames in {self.folder}"
        )
        lines += [f"failed: {one.job}: {one.summary.after_error(str(one.error))}" for one in self.failed]
        return "\n".join(lines)


def local_models(options: ModelOptions) -> list[Model]:
    """One model, or with a device left open and a GPU in use, one on each GPU."""
    first = options.load()
    others = range(1, first.backend.gpu_count) if options.device in ("auto", "cuda") else ()
    return [first, *(replace(options, device=f"cuda:{index}").load() for index in others)]


def run_locally(
    jobs: list[Job],
    models: list[Model],
    options: TrackerOptions,
    stop: threading.Event,
    on_frame: Callable[[Playback], None],
    on_outcome: Callable[[Outcome], None],
) -> None:
    waiting = deque(sorted(jobs, key=lambda job: job.path is not None))  # live sources cannot wait

    def work(model: Model) -> None:
        try:
            with model:
                for outcome in run_jobs(waiting, model, options, stop, on_frame):
                    on_outcome(outcome)
        except BaseException:
            stop.set()
            raise

    with ThreadPoolExecutor(len(models)) as pool:
        list(pool.map(work, models))


class _Progress:
    """One progress bar for all jobs. Any thread may report to it."""

    def __init__(self, results: ResultFolder, report: BatchReport, jobs: int) -> None:
        self._results, self._report, self._lock = results, report, threading.Lock()
        self._shares: dict[str, float] = {}
        layout = "{l_bar}{bar}| {n:.1f}/{total} videos [{elapsed}<{remaining}]"
        self.bar = tqdm(total=jobs, bar_format=layout, disable=None, leave=False)

    def _reach(self, job: Job, share: float) -> None:
        self.bar.update(min(share - self._shares.get(job.source, 0), self.bar.total - self.bar.n))
        self._shares[job.source] = share

    def on_frame(self, playback: Playback) -> None:
        done, total = playback.progress()
        if total:
            with self._lock:
                self._reach(playback.job, min(done / total, 1))

    def on_outcome(self, outcome: Outcome) -> None:
        with self._lock:
            if outcome.finished:
                with failing_alone(outcome):
                    self._results.finish(outcome.job)
            self._report.outcomes.append(outcome)
            self._reach(outcome.job, 1)


def _method(plan: Plan, loading: ModelOptions, options: TrackerOptions) -> str:
    """Everything but the job itself that decides its results."""
    arithmetic = (loading.backend, loading.device, loading.precision)
    return repr((__version__, plan.digest, plan.manifest(), arithmetic, options))


def run_batch(
    jobs: list[Job],
    folder: Path,
    formats: list[str],
    inputs: list[Path],
    loading: ModelOptions,
    options: TrackerOptions,
    ray_address: str | None,
    stop: threading.Event,
) -> BatchReport:
    """`inputs` are files, besides the jobs' own, that no output may replace."""
    plan = loading.plan if isinstance(loading.plan, Plan) else read_plan(loading.plan)
    loading = replace(loading, plan=plan)
    results = ResultFolder(folder, formats, _method(plan, loading, options))
    report, pending, inputs = BatchReport(folder, len(jobs)), [], list(inputs)
    with results.opened():
        for job in jobs:
            outcome = Outcome(job)
            with failing_alone(outcome):
                job.require_source()
                inputs += job.inputs()
                if assigned := results.assign(job):
                    pending.append(assigned)
                else:
                    report.finished_before += 1
            if outcome.error:
                report.outcomes.append(outcome)
        if not pending:
            return report
        refuse_overwriting(
            {path for job in pending for path in (*job.outputs, *results.final_paths(job))}, inputs
        )
        progress = _Progress(results, report, len(pending))
        with progress.bar:
            if ray_address:
                from siamfda.jobs.cluster import run_on_ray

                report.models = run_on_ray(pending, ray_address, loading, options, stop, progress.on_outcome)
            else:
                models = local_models(loading)
                report.models = list(map(str, models))
                run_locally(pending, models, options, stop, progress.on_frame, progress.on_outcome)
    return report
