"""Whether a small network should run on several threads or on one.

Its threads meet after every layer. When other work holds one of their cores, the rest wait for it, and all
together are slower than one alone.
"""

import statistics
import threading

RUNS_A_MEDIAN = 9
CROWDED = 1.6  # times their best: from here on, one thread is worth a trial
# On one thread, after which the other cores may be free again. The wait doubles while they are not, since
# most other work is brief.
SHORTEST_WAIT, LONGEST_WAIT = 9, 300  # runs


class ThreadChoice:
    """`threads` is the count to use next, as decided by the times that `record` is given."""

    def __init__(self, most: int) -> None:
        self.threads = self.most = most
        self._best: dict[int, float] = {}  # the quickest run, by its count of threads
        self._recent: list[float] = []  # the runs since the last decision
        self._wait = SHORTEST_WAIT
        self._lock = threading.Lock()

    def record(self, threads: int, seconds: float) -> None:
        with self._lock:
            if threads != self.threads or self.most == 1:
                return
            self._best[threads] = min(self._best.get(threads, seconds), seconds)
            self._recent.append(seconds)
            if len(self._recent) == (self._wait if threads == 1 else RUNS_A_MEDIAN):
                self._decide()
                self._recent = []

    def _decide(self) -> None:
        if self.threads == 1:
            self.threads, self._wait = self.most, min(2 * self._wait, LONGEST_WAIT)
        elif self._crowded():
            self.threads = 1
        else:
            self._wait = SHORTEST_WAIT

    def _crowded(self) -> bool:
        alone = self._best.get(1, CROWDED * self._best[self.most])
        return statistics.median(self._recent) > alone
