"""A job's output files: their formats, and writing each step to all of them."""

from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

from siamfda._util.files import growing_output, refuse_overwriting, require_writable
from siamfda.errors import InputError
from siamfda.frames.base import Frame
from siamfda.jobs.job import Job
from siamfda.jobs.step import Step
from siamfda.labels.formats import LABEL_FORMATS
from siamfda.labels.starts import Start
from siamfda.labels.writer import STANDARD_OUTPUT, LabelWriter, VideoFacts
from siamfda.video.source import Source
from siamfda.video.writer import VideoWriter

FORMATS = (*LABEL_FORMATS, "mp4")


def format_of(path: Path) -> str:
    if path == STANDARD_OUTPUT:
        return "csv"
    for ending in FORMATS:
        if path.name.lower().endswith(f".{ending}"):
            return ending
    raise InputError(f"cannot tell the format of {path}; end its name with .{', .'.join(FORMATS)}")


def writes_video(job: Job) -> bool:
    return "mp4" in map(format_of, job.outputs)


def check_outputs(job: Job, other_inputs: Iterable[Path] = ()) -> None:
    """Refuse, before any work, an output that cannot be written or would replace what it must not."""
    files = [path for path in job.outputs if path != STANDARD_OUTPUT]
    refuse_overwriting(files, [*other_inputs, *job.inputs()])
    for path in files:
        format_of(path)
        require_writable(path)


class Outputs:
    """It opens the files at the first step, so a job that fails before that leaves them as they were."""

    def __init__(self, job: Job, source: Source) -> None:
        self._job, self._source = job, source
        self.categories: dict[str, str] = {}
        self._unopened = list(dict.fromkeys(job.outputs))
        self._labels: list[LabelWriter] = []
        self._videos: list[VideoWriter] = []
        self._open_files = ExitStack()

    def describe(self, frame: Frame, starts: list[Start]) -> None:
        """Say what the outputs will hold, before the first step."""
        names = {start.name for start in starts if start.box}
        if len(names) > 1 and "txt" in map(format_of, self._unopened):
            raise InputError(
                f"a .txt output holds one target, not {len(names)}; use .csv, .jsonl or .mot.txt"
            )
        self.categories = {start.name: start.category for start in starts if start.category}
        source = self._source
        self._facts = VideoFacts(
            source.path.name if source.path else source.name,
            frame.width,
            frame.height,
            self.categories,
            [image.name for image in getattr(source, "images", ())],
            source.count,
        )

    def _open(self, path: Path) -> None:
        if path != STANDARD_OUTPUT:
            self._open_files.enter_context(growing_output(path))
        if format_of(path) == "mp4":
            self._videos.append(VideoWriter(path, self._source, self._job.video))
            self._open_files.callback(self._videos[-1].close)
        else:
            self._labels.append(LABEL_FORMATS[format_of(path)](path, self._facts))
            self._open_files.callback(_close_labels, self._labels[-1])

    def write(self, step: Step) -> None:
        while self._unopened:
            self._open(self._unopened.pop(0))
        results, keyframes = step.named_results(), frozenset(map(str, step.keyframes))
        for video in self._videos:
            video.write(step.load_frame(), results)
        for labels in list(self._labels):
            try:
                labels.write(step.frame, step.time, results, keyframes)
            except BrokenPipeError:
                # Its reader has had enough, but the other outputs must still be whole.
                self._labels.remove(labels)
                if not self._labels and not self._videos:
                    raise

    def notes(self) -> list[str]:
        """What the videos' writers have to say, once they are closed."""
        return list(dict.fromkeys(note for video in self._videos for note in video.notes))

    def close(self) -> None:
        self._open_files.close()


def _close_labels(labels: LabelWriter) -> None:
    with suppress(BrokenPipeError):
        labels.close()
