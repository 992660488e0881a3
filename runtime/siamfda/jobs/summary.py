"""What a run did with each target, and which frames a person should look at."""

from dataclasses import dataclass, field
from typing import Any

from siamfda.jobs.step import Step

LOW_SCORE = 0.4
JOINED_GAP = 10  # stretches with fewer good frames than this between them are one
MAX_STRETCHES = 50  # a target; beyond that, the shortest are only counted


@dataclass
class Stretch:
    """Frames to review. Both ends are included."""

    first: int
    last: int
    reasons: set[str]

    def __str__(self) -> str:
        frames = str(self.first) if self.first == self.last else f"{self.first}-{self.last}"
        return f"{frames} ({', '.join(sorted(self.reasons))})"


@dataclass
class TargetSummary:
    tracked: int = 0
    occluded: int = 0
    lost: int = 0
    review: list[Stretch] = field(default_factory=list)
    unlisted: int = 0  # stretches that were too many to keep

    def flag(self, frame: int, reason: str) -> None:
        if self.review and frame - self.review[-1].last <= JOINED_GAP:
            self.review[-1].last = frame
            self.review[-1].reasons.add(reason)
            return
        if len(self.review) == MAX_STRETCHES:
            self.review.remove(min(self.review, key=lambda stretch: stretch.last - stretch.first))
            self.unlisted += 1
        self.review.append(Stretch(frame, frame, {reason}))

    def __str__(self) -> str:
        text = f"{self.tracked} tracked, {self.occluded} occluded, {self.lost} lost"
        if self.review:
            text += f"; review frames {', '.join(map(str, self.review))}"
        return text + (f", and {self.unlisted} shorter stretches" if self.unlisted else "")


@dataclass
class Summary:
    model: str = ""
    frames: int = 0  # that had a target
    last_frame: int | None = None
    fps: float = 0.0  # of all frames that were read, also those that led up to the first reported one
    targets: dict[Any, TargetSummary] = field(default_factory=dict)
    truths: list[str] = field(default_factory=list)  # the files from which the first boxes came
    notes: list[str] = field(default_factory=list)

    def add(self, step: Step) -> None:
        self.frames += bool(step.results)
        self.last_frame = step.frame
        for name, result in step.results.items():
            if name not in self.targets:
                self.targets[name] = TargetSummary()
            target = self.targets[name]
            target.tracked += result.status == "tracking"
            target.occluded += result.status == "occluded"
            target.lost += result.status == "lost"
            if name in step.disputed:
                target.flag(step.frame, "the passes disagree")
            elif not result.found:
                target.flag(step.frame, result.status)
            elif result.score < LOW_SCORE:
                target.flag(step.frame, "low score")

    def progress(self) -> str:
        return f"tracked {self.frames} frames, up to frame {self.last_frame}"

    def after_error(self, error: str) -> str:
        """One line: `error`, and what was done before it."""
        return f"{error} ({'; '.join([self.progress(), *self.notes])})" if self.frames else error

    def lines_to_heed(self) -> list[str]:
        """The targets that have frames to review, and the notes."""
        flagged = [f"target {name}: {target}" for name, target in self.targets.items() if target.review]
        return flagged + self.notes

    def __str__(self) -> str:
        speed = f", at {self.fps:.0f} fps" if self.fps else ""
        truths = f"; first box from {', '.join(self.truths)}" if self.truths else ""
        targets = [f"target {name}: {target}" for name, target in self.targets.items()]
        return "\n".join([self.model, self.progress() + speed + truths, *targets, *self.notes])
