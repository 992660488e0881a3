from pathlib import Path

import cv2
import numpy as np

from tests.helpers import SCENE, box_text

TRUTH = np.array([SCENE.box(index) for index in range(40)]).round(2)


def write_sequence(folder, count, images="", truth="groundtruth.txt", lines=None, digits=8):
    """A benchmark's folder with the beetle in it."""
    folder = Path(folder)
    (folder / images).mkdir(parents=True, exist_ok=True)
    for index in range(count):
        cv2.imwrite(str(folder / images / f"{index + 1:0{digits}}.jpg"), SCENE.frame(index))
    rows = TRUTH[:count] if lines is None else lines
    (folder / truth).write_text("".join(f"{box_text(row)}\n" for row in rows))
    return folder
