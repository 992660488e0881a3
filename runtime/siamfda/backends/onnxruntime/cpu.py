"""The CPU, one window at a time: its layers spread over the cores or, in a small network, a window a core."""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

from siamfda._util.cache import make_key, read_entry, write_entry
from siamfda._util.forking import abandon
from siamfda.backends import cpu_features
from siamfda.backends.base import Backend, Maps, Setup
from siamfda.backends.onnxruntime.session import VERSION, Session
from siamfda.frames.base import Window
from siamfda.graphs.digest import rewriting_digest
from siamfda.plan import Plan

SMALL_GRAPH_THREADS = 8  # a small network has too little work in a layer for more


def _cached_form(plan: Plan, graph: str, int8: bool, features: bool) -> tuple[bytes, list[np.ndarray]]:
    """Importing onnx and rewriting a small graph would take longer than all the rest of a load."""
    key = None
    if plan.small:
        machine = VERSION, cpu_features.instruction_sets()
        code = rewriting_digest(Path(__file__).parent)
        key = make_key(f"cpu-{graph}", int8, features, plan.digest, machine, code)
        if cached := read_entry(key):
            return cached, []
    from siamfda.backends.onnxruntime.cpu_forms import cpu_form

    form, filters = cpu_form(plan, graph, int8, features)
    if key and not filters:
        write_entry(key, form, quietly=True)
    return form, filters


class _Graph:
    def __init__(self, plan: Plan, graph: str, setup: Setup, threads: int) -> None:
        self.int8 = setup.precision == "int8" and graph == "search"
        self.size = plan.geometry.search_size if graph == "search" else plan.geometry.template_size
        form, self.filters = _cached_form(plan, graph, self.int8, setup.features)
        self.session = Session(form, threads)

    def run(self, window: Window, *template: np.ndarray) -> list[np.ndarray]:
        crop = window.crop(self.size)
        if self.int8:
            crop = cv2.cvtColor(crop, cv2.COLOR_BGR2BGRA)
        return self.session.run(crop[None], *template, *self.filters)


class Cpu(Backend):
    name = "onnxruntime"

    def __init__(self, plan: Plan, setup: Setup) -> None:
        self.plan, self.setup, self.precision = plan, setup, setup.precision
        self.cores = setup.threads or cv2.getNumberOfCPUs()
        self.threads = min(self.cores, SMALL_GRAPH_THREADS) if plan.small else self.cores
        self.window_a_core = plan.small and self.cores > 1 and setup.max_batch > 1
        self._start()

    def _start(self) -> None:
        self.graphs: dict[tuple[str, int], _Graph] = {}  # by name and threads, each opened at its first use
        self.opening = threading.Lock()
        self.pool = ThreadPoolExecutor(self.cores, "siamfda")

    def graph(self, name: str, threads: int) -> _Graph:
        with self.opening:
            if (name, threads) not in self.graphs:
                self.graphs[name, threads] = _Graph(self.plan, name, self.setup, threads)
            return self.graphs[name, threads]

    def template(self, window: Window) -> np.ndarray:
        return self.graph("template", self.threads).run(window)[0]

    def search(self, windows: Sequence[Window], templates: Sequence[np.ndarray]) -> Maps:
        if len(windows) > 1 and self.window_a_core:
            return Maps.joined(list(self.pool.map(self.graph("search", 1).run, windows, templates)))
        return Maps.joined(list(map(self.graph("search", self.threads).run, windows, templates)))

    def restart_after_fork(self) -> bool:
        abandon(self.graphs)
        self._start()
        return True

    def close(self) -> None:
        self.graphs.clear()
        self.pool.shutdown()
