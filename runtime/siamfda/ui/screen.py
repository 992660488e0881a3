"""A Tk window that shows a frame and lets the user drag boxes on it."""

import threading
import time
import tkinter as tk
from collections.abc import Callable

import cv2
import numpy as np

from siamfda.boxes import Box

SCREEN_SHARE = 0.85
MIN_DRAG = 4  # screen pixels; less is a click
POLL_SECONDS = 0.01


class Screen:
    """Closing it, or pressing Q or Escape, sets `stop`."""

    def __init__(self, title: str, stop: threading.Event) -> None:
        self.stop, self.root = stop, tk.Tk()
        self.root.title(title)
        self.root.resizable(False, False)
        self.canvas = tk.Canvas(self.root, highlightthickness=0, cursor="crosshair")
        self.caption = tk.Label(self.root, anchor="w", width=1)
        self.canvas.pack()
        self.caption.pack(fill="x")
        self.photo = tk.PhotoImage(master=self.root)
        self.canvas.create_image(0, 0, image=self.photo, anchor="nw")
        self.scale, self.size = 1.0, (0, 0)
        self.keys: list[str] = []
        self.corner: tuple[int, int] | None = None
        self.boxes: list[Box] = []  # dragged, in the frame's pixels
        self.root.protocol("WM_DELETE_WINDOW", stop.set)
        self.root.bind("<Key>", self._key)
        self.canvas.bind("<ButtonPress-1>", self._press)
        self.canvas.bind("<B1-Motion>", self._drag)
        self.canvas.bind("<ButtonRelease-1>", self._release)

    def _key(self, event: tk.Event) -> None:
        if event.keysym in ("q", "Q", "Escape"):
            self.stop.set()
        self.keys.append(event.keysym)

    def _point(self, event: tk.Event) -> tuple[int, int]:
        return min(max(event.x, 0), self.size[0]), min(max(event.y, 0), self.size[1])

    def _press(self, event: tk.Event) -> None:
        self.corner = self._point(event)

    def _drag(self, event: tk.Event) -> None:
        self.canvas.delete("band")
        if self.corner:
            self.canvas.create_rectangle(
                *self.corner, *self._point(event), outline="yellow", width=2, tags="band"
            )

    def _release(self, event: tk.Event) -> None:
        self.canvas.delete("band")
        if self.corner:
            (left, right), (top, bottom) = map(sorted, zip(self.corner, self._point(event), strict=True))
            if min(right - left, bottom - top) >= MIN_DRAG:
                self.boxes.append(
                    Box(*(value / self.scale for value in (left, top, right - left, bottom - top)))
                )
        self.corner = None

    def show(self, image: np.ndarray, caption: str) -> None:
        height, width = image.shape[:2]
        room = min(self.root.winfo_screenwidth() / width, self.root.winfo_screenheight() / height)
        self.scale = min(SCREEN_SHARE * room, max(640 / width, 1))
        self.size = (max(round(width * self.scale), 1), max(round(height * self.scale), 1))
        self.photo.configure(
            data=cv2.imencode(".ppm", cv2.resize(image, self.size))[1].tobytes(), format="ppm"
        )
        self.canvas.configure(width=self.size[0], height=self.size[1])
        self.caption.configure(text=caption)
        self.root.update()

    def take_boxes(self) -> list[Box]:
        boxes, self.boxes = self.boxes, []
        return boxes

    def pressed(self, *keys: str) -> bool:
        """Whether one of `keys` was pressed since the last time that it was asked for."""
        hit = any(key in keys for key in self.keys)
        self.keys = [key for key in self.keys if key not in keys]
        return hit

    def wait(self, done: Callable[[], object]) -> None:
        self.root.update()
        while not done() and not self.stop.is_set():
            time.sleep(POLL_SECONDS)
            self.root.update()

    def close(self) -> None:
        self.root.destroy()
