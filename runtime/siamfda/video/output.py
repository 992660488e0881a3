"""Written video, with the results drawn on it."""

import queue
import threading
from collections.abc import Mapping
from pathlib import Path

import av

from siamfda.results import Result
from siamfda.video.base import Shot
from siamfda.video.drawing import annotate
from siamfda.video.encoding import Encoder

Results = Mapping[str, Result]
FRAMES_BEHIND = 4


class Mp4:
    """Draws and encodes on a thread of its own."""

    def __init__(self, path: Path, first: Shot, rate: float, score_maps: bool) -> None:
        self.path, self.score_maps = path, score_maps
        self.encoder = Encoder(path, first.frame.width, first.frame.height, rate)
        self.queue: queue.Queue[tuple[Shot, Results] | None] = queue.Queue(FRAMES_BEHIND)
        self.error: Exception | None = None
        self.thread = threading.Thread(target=self._encode, name="siamfda encoder", daemon=True)
        self.thread.start()

    def _encode(self) -> None:
        work = iter(self.queue.get, None)
        try:
            for shot, results in work:
                self.encoder.write(annotate(shot.frame, results, self.score_maps), shot.time)
        except Exception as error:  # raised again in the tracking thread
            self.error = error
            for _ in work:
                pass
        try:
            self.encoder.close()
        except av.FFmpegError as error:
            self.error = self.error or error

    def _raise_any_error(self) -> None:
        if isinstance(self.error, av.FFmpegError):
            raise OSError(self.error.errno, self.error.strerror, str(self.path))
        if self.error:
            raise self.error

    def write(self, shot: Shot, results: Results) -> None:
        self._raise_any_error()
        self.queue.put((shot, results))

    def close(self) -> None:
        self.queue.put(None)
        self.thread.join()
        self._raise_any_error()
