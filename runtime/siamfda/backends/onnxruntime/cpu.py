"""The CPU, one window at a time: its layers spread over the cores or, in a small network, a window a core."""

import threading
import time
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
from siamfda.backends.onnxruntime.threads import ThreadChoice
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
        self.int8, geometry = setup.precision == "int8" and graph != "template", plan.geometry
        sizes = {
            "template": geometry.template_size,
            "search": geometry.search_size,
            "narrow": geometry.narrow_size,
        }
        self.size = sizes[graph]
        form, self.filters = _cached_form(plan, graph, self.int8, setup.features)
        self.session = Session(form, threads)

    def input(self, window: Window) -> np.ndarray:
        crop = window.crop(self.size)
        return (cv2.cvtColor(crop, cv2.COLOR_BGR2BGRA) if self.int8 else crop)[None]

    def run(self, window: Window, *template: np.ndarray) -> list[np.ndarray]:
        return self.session.run(self.input(window), *template, *self.filters)


class Cpu(Backend):
    name = "onnxruntime"
    runs_narrow = True

    def __init__(self, plan: Plan, setup: Setup) -> None:
        self.plan, self.setup, self.precision = plan, setup, setup.precision
        self.cores = setup.threads or cv2.getNumberOfCPUs()
        self.threads = min(self.cores, SMALL_GRAPH_THREADS) if plan.small else self.cores
        self.window_a_core = plan.small and self.cores > 1 and setup.max_batch > 1
        self._start()

    def _start(self) -> None:
        self.graphs: dict[tuple[str, int], _Graph] = {}  # by name and threads, each opened at its first use
        self.choices = {name: ThreadChoice(self.threads) for name in ("search", "narrow")}
        self.opening = threading.Lock()
        self.pool = ThreadPoolExecutor(self.cores, "siamfda")

    def graph(self, name: str, threads: int) -> _Graph:
        with self.opening:
            if (name, threads) not in self.graphs:
                self.graphs[name, threads] = _Graph(self.plan, name, self.setup, threads)
            return self.graphs[name, threads]

    def template(self, window: Window) -> np.ndarray:
        # A small network's templates are too few and too quick to be worth threads of their own.
        return self.graph("template", 1 if self.plan.small else self.threads).run(window)[0]

    def search(self, windows: Sequence[Window], templates: Sequence[np.ndarray]) -> Maps:
        return self._search("search", windows, templates)

    def search_narrow(self, windows: Sequence[Window], templates: Sequence[np.ndarray]) -> Maps:
        return self._search("narrow", windows, templates)

    def _search(self, name: str, windows: Sequence[Window], templates: Sequence[np.ndarray]) -> Maps:
        pairs, maps = list(zip(windows, templates, strict=True)), []
        if len(pairs) > 1 and self.window_a_core:
            # A single window that is left over would keep all the other cores waiting.
            count = len(pairs) - (len(pairs) % self.cores == 1)
            maps = list(self.pool.map(self.graph(name, 1).run, windows[:count], templates[:count]))
        return Maps.joined(maps + [self._search_one(name, *pair) for pair in pairs[len(maps) :]])

    def _search_one(self, name: str, window: Window, template: np.ndarray) -> list[np.ndarray]:
        graph = self.graph(name, threads := self.choices[name].threads)
        crop, began = graph.input(window), time.perf_counter()
        maps = graph.session.run(crop, template, *graph.filters)
        if self.plan.small:
            self.choices[name].record(threads, time.perf_counter() - began)
        return maps

    def restart_after_fork(self) -> bool:
        abandon(self.graphs)
        self._start()
        return True

    def close(self) -> None:
        self.graphs.clear()
        self.pool.shutdown()
