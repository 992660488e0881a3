"""COCO and YOLO, the formats that detectors are trained from. They hold the labels, and no pictures."""

import json
import shlex
from array import array
from collections.abc import Iterator, Set
from pathlib import Path, PurePath

from siamfda.boxes import Box
from siamfda.labels.writer import LabelWriter, Results, VideoFacts
from siamfda.results import Result


def _in_view(results: Results, video: VideoFacts) -> Iterator[tuple[str, Result, Box]]:
    """The targets that are not lost, each with the part of its box that is inside the frame."""
    for name, result in results.items():
        x, y, w, h = result.box
        left, top, right, bottom = max(x, 0), max(y, 0), min(x + w, video.width), min(y + h, video.height)
        if result.status != "lost" and right > left and bottom > top:
            yield name, result, Box(left, top, right - left, bottom - top)


class CocoWriter(LabelWriter):
    """Frames in which no target is followed are left out: nobody has said that they are empty."""

    def __init__(self, path: Path, video: VideoFacts) -> None:
        super().__init__(path, video)
        self._frames, self._count = array("q"), 0
        self._file = path.open("w", encoding="utf-8")
        info = json.dumps({"description": video.name})
        self._file.write(f'{{"info": {info}, "licenses": [], "annotations": [')

    def _write(self, number: int, time: float, results: Results, keyframes: Set[str]) -> None:
        if results:
            self._frames.append(number)
        for name, result, box in _in_view(results, self.video):
            annotation = {
                "id": self._count + 1,
                "image_id": number + 1,
                "category_id": self.class_number(name) + 1,
                "bbox": [round(value, 2) for value in box],
                "area": round(box.w * box.h, 2),
                "segmentation": [],
                "iscrowd": 0,
                "score": round(result.score, 3),
                "attributes": {
                    "name": name,
                    "track_id": self.target_number(name),
                    "occluded": not result.found,
                    "keyframe": name in keyframes,
                },
            }
            self._write_item(self._count, annotation)
            self._count += 1

    def _write_item(self, index: int, item: object) -> None:
        self._file.write((",\n" if index else "\n") + json.dumps(item))

    def _close(self) -> None:
        with self._file as file:
            file.write('\n], "images": [')
            size = {"width": self.video.width, "height": self.video.height}
            for index, number in enumerate(self._frames):
                self._write_item(
                    index, {"id": number + 1, "file_name": self.video.image_name(number), **size}
                )
            file.write('\n], "categories": [')
            for index, name in enumerate(self.classes):
                self._write_item(index, {"id": index + 1, "name": name, "supercategory": ""})
            file.write("\n]}\n")


class YoloWriter(LabelWriter):
    """Darknet's layout, which CVAT calls YOLO 1.1. It cannot mark a box as hidden, so those are left out."""

    def __init__(self, path: Path, video: VideoFacts) -> None:
        import zipfile

        super().__init__(path, video)
        self._frames = array("q")
        self._archive = zipfile.ZipFile(path, "w")

    def _write(self, number: int, time: float, results: Results, keyframes: Set[str]) -> None:
        if not results:
            return
        width, height, text = self.video.width, self.video.height, ""
        for name, result, (x, y, w, h) in _in_view(results, self.video):
            if result.found:
                shares = ((x + w / 2) / width, (y + h / 2) / height, w / width, h / height)
                text += "{} {:.6f} {:.6f} {:.6f} {:.6f}\n".format(self.class_number(name), *shares)
        self._archive.writestr(f"obj_train_data/{PurePath(self.video.image_name(number)).stem}.txt", text)
        self._frames.append(number)

    def _close(self) -> None:
        images = [self.video.image_name(number) for number in self._frames]
        size = f"{self.video.height} {self.video.width}"
        members = {
            "obj.data": [
                f"classes = {len(self.classes)}",
                "train = data/train.txt",
                "names = data/obj.names",
            ],
            "obj.names": [" ".join(name.split()) for name in self.classes],
            "train.txt": [f"data/obj_train_data/{image}" for image in images],
            # With the sizes, Datumaro can read the boxes without the pictures.
            "images.meta": [f"{shlex.quote(PurePath(image).stem)} {size}" for image in images],
        }
        with self._archive as archive:
            for name, lines in members.items():
                archive.writestr(name, "".join(f"{line}\n" for line in lines))
