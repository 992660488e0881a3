"""Choosing, by timing, how to run each convolution: by a plan of cuDNN's, or by our own kernel."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial

from siamfda.backends.cudnn.convolution import Pointers, Shape
from siamfda.backends.cudnn.cudnn_plans import Lane, cudnn_plans
from siamfda.backends.cudnn.own_convolutions import own_convolutions
from siamfda.cuda.device import CaptureError
from siamfda.cuda.kernels import Kernels
from siamfda.errors import BuildError, DeviceError, OutOfMemoryError

Enqueue = Callable[[Pointers, Lane], None]
Choice = list[int]  # a kind, and an index among that kind's candidates
PLAIN, FUSED, OURS = range(3)
CUDNN_CANDIDATES = 4  # of each kind; building one may mean compiling it


class Planner:
    """`choices` holds each shape's winner. Shapes that it lacks are timed, and added to it."""

    def __init__(self, kernels: Kernels, lane: Lane, choices: dict[str, Choice]) -> None:
        self.kernels, self.lane, self.choices = kernels, lane, choices
        self.ready: dict[Shape, Enqueue] = {}

    def _candidates(
        self, shape: Shape, kind: int, only: int | None = None
    ) -> Iterator[tuple[Choice, Enqueue]]:
        if kind == OURS:
            for index, ours in enumerate(own_convolutions(self.kernels, shape)):
                if only in (None, index):
                    yield [kind, index], partial(_on_lane, ours.enqueue)
            return
        plans = cudnn_plans(self.kernels, self.lane, shape, kind == FUSED, only)
        for plan in itertools.islice(plans, CUDNN_CANDIDATES):
            yield [kind, plan.index], plan.enqueue

    def _fastest(self, shape: Shape, pointers: Pointers) -> tuple[Choice, Enqueue]:
        timed, failure = [], None
        for kind in (OURS, FUSED, PLAIN):
            for choice, enqueue in self._candidates(shape, kind):
                try:
                    seconds = self.kernels.device.seconds(partial(enqueue, pointers, self.lane))
                except OutOfMemoryError:
                    raise
                except DeviceError as error:  # some plans build, and then cannot run or be captured
                    failure = error
                else:
                    timed.append((seconds, choice, enqueue))
        if timed:
            return min(timed)[1:]
        if isinstance(failure, CaptureError):  # it may be another thread's doing, so it is not remembered
            raise failure
        cause = str(failure).partition(";")[0] if failure else "it offers no plan"
        raise BuildError(
            f"cuDNN cannot run a {shape.kernel}x{shape.kernel} convolution here ({cause}); run fda-check"
        )

    def plan(self, shape: Shape, pointers: Pointers) -> Enqueue:
        if shape not in self.ready:
            key = " ".join(str(int(value)) for value in shape)
            known = next(self._candidates(shape, *self.choices[key]), None) if key in self.choices else None
            self.choices[key], self.ready[shape] = known or self._fastest(shape, pointers)
        return self.ready[shape]


def _on_lane(enqueue: Callable[[Pointers, int], None], pointers: Pointers, lane: Lane) -> None:
    enqueue(pointers, lane.stream)
