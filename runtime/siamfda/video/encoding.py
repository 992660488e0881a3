"""H.264 in MP4 that a browser plays, and that still plays if its writer is killed."""

import struct
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

CLOCK = Fraction(1, 90_000)
BT601, LIMITED_RANGE = 6, 1  # FFmpeg's numbers for what OpenCV's conversion gives
# Each thread, and each frame of lookahead, holds about 20 and 7 MB of a 1080p video.
X264 = {"preset": "veryfast", "crf": "20", "bf": "0", "x264-params": "rc-lookahead=4:sync-lookahead=0"}
MAX_THREADS = 4  # about as many as one drawing thread can feed


class Encoder:
    def __init__(self, path: Path, width: int, height: int, rate: float) -> None:
        # Written in fragments, each whole in itself, and turned into a plain MP4 when it is closed.
        options = {"movflags": "hybrid_fragmented", "frag_duration": "1000000", "flush_packets": "1"}
        self.container = av.open(f"file:{path}", "w", "mp4", container_options=options)
        self.stream = self.container.add_stream("libx264", Fraction(rate).limit_denominator(1001), dict(X264))
        self.size = (width + width % 2, height + height % 2)  # 4:2:0 needs even sides
        codec = self.stream.codec_context
        codec.width, codec.height = self.size
        codec.pix_fmt, codec.colorspace, codec.color_range = "yuv420p", BT601, LIMITED_RANGE
        self.stream.time_base = codec.time_base = CLOCK
        codec.thread_type, codec.thread_count = "AUTO", min(cv2.getNumberOfCPUs() + 1, MAX_THREADS)
        self.path = path
        self.origin: float | None = None
        self.last = -1

    def write(self, image: np.ndarray, time: float) -> None:
        rows, columns = self.size[1] - image.shape[0], self.size[0] - image.shape[1]
        if rows or columns:
            image = cv2.copyMakeBorder(image, 0, rows, 0, columns, cv2.BORDER_REPLICATE)
        frame = av.VideoFrame.from_ndarray(cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420), "yuv420p")  # type: ignore[arg-type]
        self.origin = time if self.origin is None else self.origin
        self.last = max(round((time - self.origin) / CLOCK), self.last + 1)
        frame.pts, frame.time_base = self.last, CLOCK
        self.container.mux(self.stream.encode(frame))

    def close(self) -> None:
        try:
            with self.container:
                self.container.mux(self.stream.encode(None))
        finally:
            _drop_cut_fragment(self.path)


def _drop_cut_fragment(path: Path) -> None:
    """A full disk leaves a part of a fragment, at which a player would stop with an error."""
    if not path.is_file():
        return
    with path.open("r+b") as file:
        size, position, whole = path.stat().st_size, 0, 0
        while len(header := file.read(16)) >= 8:
            length, kind = struct.unpack_from(">I4s", header)
            length = int.from_bytes(header[8:], "big") if length == 1 else length
            if not 8 <= length <= size - position:
                break
            position = file.seek(position + length)
            if kind != b"moof":  # a fragment is this index and the data after it
                whole = position
        file.truncate(whole)
