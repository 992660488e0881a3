"""The training loop, on one process or on those that torchrun starts."""

import copy
import logging
import math
import sys
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from torch import Tensor, distributed, nn
from torch.utils.data import default_collate
from tqdm import tqdm

from siamfda._util.files import replacing
from siamfda.errors import InputError, SiamFDAError
from siamfda_export.checkpoint import config_entry, save_weights
from siamfda_export.network import Network
from siamfda_train.batches import batches
from siamfda_train.freezing import set_stage, trainable
from siamfda_train.losses import Losses, losses
from siamfda_train.optimizer import Optimizer
from siamfda_train.pairs import Pair, PairSet
from siamfda_train.recipe import Recipe
from siamfda_train.report import write_curves
from siamfda_train.validation import Clips, ClipScores, mean_auc

log = logging.getLogger(__name__)
WEIGHTS, CHECKPOINT, SKIPPED = "weights.safetensors", "checkpoint.pt", "skipped.txt"
CHECKPOINT_FORMAT = 1
TRAINING_PER_TRACKING = 10  # between its start and its end, a run trains this many times as long as it tracks


@dataclass
class Position:
    pairs: int = 0
    seconds: float = 0.0
    history: list[dict[str, float]] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    inputs: dict[str, int] = field(default_factory=dict)  # checksums of what the run was given
    first_scores: ClipScores = field(default_factory=dict)  # of the starting weights
    latest_scores: ClipScores = field(default_factory=dict)


class Trainer:
    def __init__(
        self, network: Network, recipe: Recipe, clips: Clips, folder: Path, device: torch.device
    ) -> None:
        self.clips, self._track_again_at = clips, 0.0  # in seconds of training
        self.recipe, self.schedule, self.folder, self.device = recipe, recipe.schedule, folder, device
        self.rank = distributed.get_rank() if distributed.is_initialized() else 0
        self.processes = distributed.get_world_size() if distributed.is_initialized() else 1
        if self.schedule.batch % self.processes:
            raise InputError(
                f"a batch of {self.schedule.batch} does not divide among {self.processes} processes"
            )
        self.network = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.average = copy.deepcopy(self.network).eval().requires_grad_(False)
        self.half = self._half_type()
        self.optimizer = self._new_optimizer()
        self.position = Position()
        if (folder / CHECKPOINT).exists():
            self._resume(folder / CHECKPOINT)

    @property
    def progress(self) -> float:
        return max(
            self.position.pairs / self.schedule.pairs, self.position.seconds / 60 / self.schedule.minutes
        )

    def _new_optimizer(self) -> Optimizer:
        return Optimizer(trainable(self.network, self.schedule), self.schedule, self.half)

    def _half_type(self) -> torch.dtype | None:
        if not self.schedule.mixed_precision:
            return None
        if self.device.type == "cuda":
            return (
                torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
            )
        return torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else None  # else emulated

    def _losses(self, model: nn.Module, batch: Pair, half: torch.dtype | None) -> Losses:
        template, search, boxes, present = (torch.as_tensor(part).to(self.device) for part in batch[:4])
        crops = (crop.permute(0, 3, 1, 2).to(half or torch.float32) for crop in (template, search))
        with torch.autocast(self.device.type, half, enabled=half is not None):
            cls, loc = model(*crops)
        wide = self.network.config.geometry
        geometry = wide if search.shape[1] == wide.search_size else wide.narrow
        return losses(cls, loc, boxes, present, geometry, self.recipe.loss)

    def _stage(self, backbone_trains: bool) -> nn.Module:
        set_stage(self.network, self.schedule, backbone_trains)
        if self.processes == 1:
            return self.network
        # Wrapped anew for each stage, because the wrapper fixes which gradients it waits for.
        return nn.parallel.DistributedDataParallel(self.network)

    def _mean_over_processes(self, *values: Tensor | float) -> list[float]:
        packed = torch.stack(
            [torch.as_tensor(value, device=self.device).detach().double() for value in values]
        )
        if self.processes > 1:
            distributed.all_reduce(packed)
        return (packed / self.processes).tolist()

    @torch.no_grad()
    def _update_average(self, pairs: list[tuple[Tensor, Tensor]]) -> None:
        steps = self.position.pairs / self.schedule.batch
        weight = 1 - min(self.schedule.average, steps / (steps + 9))
        for mean, value in pairs:
            mean.lerp_(value, weight)

    def _wait_for_first_process(self) -> None:
        """It alone tracks clips and writes files."""
        if self.processes > 1:
            distributed.barrier()

    def _track_clips(self) -> float:
        """The mean AUC of the averaged weights, which are those that are saved."""
        began = time.monotonic()
        self.position.latest_scores = self.clips.track(self.average)
        self._track_again_at = self.position.seconds + TRAINING_PER_TRACKING * (time.monotonic() - began)
        auc = mean_auc(self.position.latest_scores)
        tqdm.write(f"validation AUC at {self.position.pairs:,} pairs: {auc:.3f}", sys.stderr)
        return round(auc, 4)

    def track_before_training(self) -> None:
        self.position.history.append({"pairs": 0, "minutes": 0, "validation_auc": self._track_clips()})
        self.position.first_scores = self.position.latest_scores

    def run(self, pairs: PairSet, validation: list[Pair], workers: int) -> None:
        position, schedule = self.position, self.schedule
        loader = batches(pairs, schedule, position.pairs, self.rank, self.processes, workers)
        tensors = zip(self.average.state_dict().values(), self.network.state_dict().values(), strict=True)
        averaged = [(mean, value) for mean, value in tensors if value.is_floating_point()]
        stage, model = None, self.network
        recent: list[tuple[float, float]] = []
        self._wait_for_first_process()
        origin, saved_at = time.monotonic() - position.seconds, position.seconds
        layout = "{l_bar}{bar}| {elapsed}<{remaining}{postfix}"
        with tqdm(total=1.0, initial=self.progress, bar_format=layout, disable=self.rank > 0 or None) as bar:
            for batch in loader:
                if self.progress >= 1:
                    break
                unfrozen = self.progress >= schedule.unfreeze
                if unfrozen != stage:
                    stage, model = unfrozen, self._stage(unfrozen)
                position.skipped += "\n".join(batch.skipped).splitlines()
                result = self._losses(model, batch, self.half)
                self.optimizer.step(result.total, self.progress)
                # One clock for all, so that every process changes stage and stops at the same step.
                loss, iou, position.seconds = self._mean_over_processes(*result, time.monotonic() - origin)
                self._require_finite(loss)
                position.pairs += schedule.batch
                self._update_average(averaged)
                recent.append((loss, iou))
                bar.set_postfix_str(f"{position.pairs:,} pairs, loss {loss:.3f}", refresh=False)
                bar.update(min(self.progress, 1) - bar.n)
                if self.progress >= 1 or position.seconds - saved_at >= 60 * schedule.checkpoint_minutes:
                    self._checkpoint(recent, validation)
                    recent, saved_at = [], position.seconds
                    self._wait_for_first_process()
                    origin = time.monotonic() - position.seconds  # the budget is for training alone

    def _require_finite(self, loss: float) -> None:
        if not math.isfinite(loss):
            raise SiamFDAError(
                f"the loss turned {loss} after {self.position.pairs:,} pairs; the last good checkpoint in "
                f"{self.folder} is intact: run again with a lower schedule.peak_rate"
            )

    @torch.no_grad()
    def _checkpoint(self, recent: list[tuple[float, float]], validation: list[Pair]) -> None:
        mine = validation[self.rank :: self.processes]
        size = self.schedule.batch // self.processes
        collated = (default_collate(mine[start : start + size]) for start in range(0, len(mine), size))
        results = torch.tensor([self._losses(self.average, batch, None) for batch in collated])
        held_out = self._mean_over_processes(*results.mean(0))
        self._require_finite(held_out[0])  # the last step may have spoilt the weights
        position = self.position
        lists = [position.skipped] * self.processes
        if self.processes > 1:
            distributed.all_gather_object(lists, position.skipped)
        position.skipped = sorted({name for names in lists for name in names if name})
        if self.rank > 0:
            return
        names = ("pairs", "minutes", "loss", "iou", "validation_loss", "validation_iou")
        values = (position.pairs, position.seconds / 60, *torch.tensor(recent).mean(0).tolist(), *held_out)
        position.history.append({name: round(value, 4) for name, value in zip(names, values, strict=True)})
        self._save()
        if self.clips.sequences and (self.progress >= 1 or position.seconds >= self._track_again_at):
            position.history[-1]["validation_auc"] = self._track_clips()
            self._save()  # it was saved first too, so that a fault in the clips loses no training
        write_curves(position.history, self.folder)

    def _save(self) -> None:
        position = self.position
        state = {
            "format": CHECKPOINT_FORMAT,
            "state_dict": self.average.state_dict(),
            "network": self.network.state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "position": asdict(position),
            **config_entry(self.network.config),
        }
        # The weights go first: a checkpoint that says "finished" then always has them.
        save_weights(self.average, self.folder / WEIGHTS)
        with replacing(self.folder / CHECKPOINT) as scratch, scratch.open("wb") as file:
            torch.save(state, file)
        (self.folder / SKIPPED).write_text("".join(f"{name}\n" for name in position.skipped), "utf-8")

    def _resume(self, path: Path) -> None:
        try:
            state = torch.load(path, self.device, weights_only=True)
            self.average.load_state_dict(state["state_dict"])
            self.network.load_state_dict(state["network"])
            self.position = Position(**state["position"])
        except Exception:  # torch names no narrower type for a file that is damaged or does not fit
            raise InputError(f"{path} is damaged, or is not fda-train's; choose another --output") from None
        try:
            self.optimizer.load_state_dict(state["optimizer"])
        except (KeyError, ValueError):
            log.warning("the recipe's optimizer or frozen tensors have changed, so the optimizer starts anew")
            self.optimizer = self._new_optimizer()
