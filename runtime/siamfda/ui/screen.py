"""A Tk window that shows a frame, a seek bar and some text, and reports what the user does."""

import math
import threading
import time
import tkinter as tk
from collections import deque
from collections.abc import Iterable

import cv2
import numpy as np

from siamfda.boxes import Box
from siamfda.ui.events import Click, Drag, Event, Key, Seek

SCREEN_SHARE = 0.8
LEAST_WIDTH = 640  # to which a smaller frame is enlarged
BAR_HEIGHT = 18
MIN_DRAG = 4  # screen pixels; less is a click
POLL_SECONDS = 0.01


class Screen:
    """Closing it, or pressing Q or Escape, sets `closed`. So does `stop`."""

    def __init__(self, title: str, stop: threading.Event) -> None:
        self._stop, self._closed, self._root = stop, False, tk.Tk()
        self._root.title(title)
        self._root.resizable(False, False)
        self._canvas = tk.Canvas(self._root, highlightthickness=0, cursor="crosshair")
        self._bar = tk.Canvas(
            self._root, highlightthickness=0, height=BAR_HEIGHT, width=1, background="gray25"
        )
        self._text = tk.Label(self._root, anchor="nw", justify="left", width=1, height=4)
        self._canvas.grid(row=0)
        self._text.grid(row=2, sticky="ew")
        self._photo = tk.PhotoImage(master=self._root)
        self._canvas.create_image(0, 0, image=self._photo, anchor="nw")
        self._scale, self._size = 1.0, (0, 0)
        self._corner: tuple[int, int] | None = None
        self._events: deque[Event] = deque()
        self._root.protocol("WM_DELETE_WINDOW", self._quit)
        self._root.bind("<Key>", self._key)
        self._canvas.bind("<ButtonPress-1>", self._press)
        self._canvas.bind("<B1-Motion>", self._drag)
        self._canvas.bind("<ButtonRelease-1>", self._release)
        self._bar.bind("<ButtonPress-1>", self._seek)
        self._bar.bind("<B1-Motion>", self._seek)

    @property
    def closed(self) -> bool:
        return self._closed or self._stop.is_set()

    @property
    def dragging(self) -> bool:
        return self._corner is not None

    @property
    def has_event(self) -> bool:
        return bool(self._events)

    def _quit(self) -> None:
        self._closed = True

    def _key(self, event: tk.Event) -> None:
        if event.keysym in ("q", "Q", "Escape"):
            self._quit()
        elif not event.keysym.endswith(("_L", "_R")):  # Alt and its like belong to the desktop
            self._events.append(Key(event.keysym.lower()))

    def _point(self, event: tk.Event) -> tuple[int, int]:
        return min(max(event.x, 0), self._size[0]), min(max(event.y, 0), self._size[1])

    def _press(self, event: tk.Event) -> None:
        self._corner = self._point(event)

    def _drag(self, event: tk.Event) -> None:
        self._canvas.delete("band")
        if self._corner:
            self._canvas.create_rectangle(
                *self._corner, *self._point(event), outline="yellow", width=2, tags="band"
            )

    def _release(self, event: tk.Event) -> None:
        self._canvas.delete("band")
        if self._corner:
            (left, right), (top, bottom) = map(sorted, zip(self._corner, self._point(event), strict=True))
            # Rounded as a box table is, so that the saved table gives the same tracks.
            box = Box(*(round(value / self._scale, 2) for value in (left, top, right - left, bottom - top)))
            is_drag = min(right - left, bottom - top) >= MIN_DRAG
            self._events.append(Drag(box) if is_drag else Click(box.x, box.y))
        self._corner = None

    def _seek(self, event: tk.Event) -> None:
        if self._events and isinstance(self._events[-1], Seek):
            self._events.pop()
        self._events.append(Seek(min(max(event.x / self._bar.winfo_width(), 0), 1)))

    def show(self, image: np.ndarray, text: str, picked: Box | None = None) -> None:
        height, width = image.shape[:2]
        room = min(self._root.winfo_screenwidth() / width, self._root.winfo_screenheight() / height)
        self._scale = min(SCREEN_SHARE * room, max(LEAST_WIDTH / width, 1))
        self._size = (max(round(width * self._scale), 1), max(round(height * self._scale), 1))
        picture = cv2.imencode(".ppm", cv2.resize(image, self._size))[1].tobytes()
        self._photo.configure(data=picture, format="ppm")
        self._canvas.configure(width=max(self._size[0], LEAST_WIDTH), height=self._size[1])
        self._canvas.delete("picked")
        if picked:
            left, top, right, bottom = (edge * self._scale for edge in picked.xyxy)
            self._canvas.create_rectangle(
                left - 3, top - 3, right + 3, bottom + 3, outline="white", width=2, dash=(4, 4), tags="picked"
            )
        self._text.configure(text=text)
        self._root.update()

    def show_bar(self, shown: float, tracked: float, keyframes: Iterable[float]) -> None:
        """Each is a share of the video's length."""
        self._bar.grid(row=1, sticky="ew")
        width = max(self._size[0], LEAST_WIDTH) - 1
        self._bar.delete("all")
        self._bar.create_rectangle(0, 0, tracked * width, BAR_HEIGHT, fill="steel blue", width=0)
        for x in {round(share * width) for share in keyframes}:
            self._bar.create_line(x, BAR_HEIGHT / 2, x, BAR_HEIGHT, fill="yellow", width=3)
        self._bar.create_line(shown * width, 0, shown * width, BAR_HEIGHT, fill="white", width=3)

    def next_event(self, until: float = math.inf) -> Event | None:
        """None if the window is closed, or if `time.monotonic` reaches `until` first."""
        self._root.update()
        while not self._events and not self.closed and (left := until - time.monotonic()) > 0:
            time.sleep(min(left, POLL_SECONDS))
            self._root.update()
        return self._events.popleft() if self._events else None

    def close(self) -> None:
        self._root.destroy()
