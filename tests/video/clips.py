"""Tiny clips in which each frame shows its own number, so that a reader's numbering can be checked."""

from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from siamfda.video.opening import open_source
from siamfda.video.source import DamageError

SMOOTH = cv2.resize(np.random.default_rng(0).integers(20, 236, (5, 7, 3), np.uint8), (192, 128))
BITS, CELL = 16, 8
B_FRAMES = {"preset": "veryfast", "x264-params": "keyint=20:scenecut=0:bframes=3:b-adapt=0"}
NO_B_FRAMES = {"preset": "ultrafast", "g": "20"}


def numbered_picture(number):
    """Grey: the number's bits above, and noise below to give each packet some bulk."""
    bits = (number >> np.arange(BITS) & 1).reshape(2, -1)
    noise = np.random.default_rng(number).integers(0, 256, (2 * CELL, CELL * BITS // 2))
    return np.vstack([np.kron(bits * 200 + 25, np.ones((CELL, CELL))), noise]).astype(np.uint8)


def shown_number(frame):
    cells = frame.pixels()[CELL // 2 : 2 * CELL : CELL, CELL // 2 :: CELL, 1]
    return int((cells.ravel() > 127) @ (1 << np.arange(BITS)))


def write_numbered(name, count=100, codec="libx264", options=B_FRAMES, rate=25, stamps=None, muxer=None):
    """`stamps` are in milliseconds."""
    tick = Fraction(1, 1000 if stamps is not None else rate)
    small_clusters = {"cluster_size_limit": "3000"} if str(name).endswith(".mkv") else {}
    with av.open(str(name), "w", container_options=muxer or small_clusters) as container:
        stream = container.add_stream(codec, rate, dict(options))
        encoder = stream.codec_context
        encoder.height, encoder.width = numbered_picture(0).shape
        encoder.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        encoder.time_base, encoder.thread_count = tick, 1
        for number in range(count):
            picture = numbered_picture(number)
            planes = np.vstack([picture, np.full((len(picture) // 2, picture.shape[1]), 128, np.uint8)])
            frame = av.VideoFrame.from_ndarray(planes, encoder.pix_fmt)
            frame.pts, frame.time_base = number if stamps is None else int(stamps[number]), tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return Path(name)


def uneven_stamps(count):
    return np.cumsum([0, *np.random.default_rng(0).choice([10, 33, 40, 170], count - 1)])


def read_whole(path):
    return list(open_source(str(path), threads=1).frames())


def read_all(path, *span):
    """The frames that can be read, and the message about any damage."""
    frames = []
    try:
        frames.extend(open_source(str(path), threads=1).frames(*span))
    except DamageError as error:
        return frames, str(error)
    return frames, None
