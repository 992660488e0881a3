"""How to load a model and set up a tracker, as values that can be compared and sent to a worker."""

import os
from dataclasses import dataclass, replace

from siamfda.model import Model
from siamfda.plan import Plan
from siamfda.settings import Rules, Settings
from siamfda.tracker import MultiTracker


@dataclass(frozen=True)
class ModelOptions:
    plan: Plan | str | os.PathLike[str] | None = None
    backend: str = "auto"
    device: str = "auto"
    precision: str = "auto"
    threads: int | None = None
    max_batch: int = 32

    def load(self) -> Model:
        return Model(
            self.plan,
            backend=self.backend,
            device=self.device,
            precision=self.precision,
            threads=self.threads,
            max_batch=self.max_batch,
        )


@dataclass(frozen=True)
class TrackerOptions:
    recover: bool = True
    preset: str | None = None
    settings: Settings | None = None
    threshold: float | None = None  # replaces that of the settings, the preset or the plan
    rules: Rules | None = None

    def tracker(self, model: Model) -> MultiTracker:
        settings = self.settings
        if self.threshold is not None:
            settings = replace(settings or Settings(), threshold=self.threshold)
        return MultiTracker(
            model, recover=self.recover, preset=self.preset, settings=settings, rules=self.rules
        )
