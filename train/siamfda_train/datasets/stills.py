"""Detection sets: VOC, ImageNet DET, COCO and YOLO text labels."""

import json
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from siamfda_train.datasets.track import Track, each, still


def xml_box(element: ElementTree.Element, origin: int) -> tuple[float, float, float, float]:
    """VOC counts pixels from 1 and ImageNet from 0; both include the last one."""
    left, top, right, bottom = (
        float(element.findtext(f"bndbox/{edge}", "")) for edge in ("xmin", "ymin", "xmax", "ymax")
    )
    return left - origin, top - origin, right - left + 1, bottom - top + 1


def imagenet_picture(root: Path, label: Path) -> Path:
    return root / "Data" / label.relative_to(root / "Annotations").with_suffix(".JPEG")


def _objects(label: Path, picture: Path, query: str, origin: int) -> Iterator[Track]:
    for element in ElementTree.parse(label).iterfind(query):
        if element.findtext("difficult") != "1":
            yield still(picture, element.findtext("name", ""), xml_box(element, origin))


def voc(root: Path, skipped: list[str], query: str = "object") -> Iterator[Track]:
    def read(label: Path) -> Iterator[Track]:
        return _objects(label, root / "JPEGImages" / f"{label.stem}.jpg", query, origin=1)

    return each(sorted(root.glob("Annotations/*.xml")), read, skipped)


def voc_heads(root: Path, skipped: list[str]) -> Iterator[Track]:
    return voc(root, skipped, "object/part[name='head']")


def det(root: Path, skipped: list[str]) -> Iterator[Track]:
    def read(label: Path) -> Iterator[Track]:
        return _objects(label, imagenet_picture(root, label), "object", origin=0)

    return each(sorted(root.glob("Annotations/DET/**/*.xml")), read, skipped)


def coco(root: Path, skipped: list[str]) -> Iterator[Track]:
    def read(file: Path) -> Iterator[Track]:
        folder = root / file.stem.removeprefix("instances_")
        if not folder.is_dir():  # the labels come as one download, the images as one for each split
            return
        labels = json.loads(file.read_bytes())
        pictures = {image["id"]: folder / image["file_name"] for image in labels["images"]}

        def one(label: dict) -> Iterator[Track]:
            if not label.get("iscrowd"):
                yield still(pictures[label["image_id"]], str(label["category_id"]), label["bbox"])

        yield from each(labels["annotations"], one, skipped)

    return each(sorted(root.glob("annotations/instances_*.json")), read, skipped)


def yolo(root: Path, skipped: list[str]) -> Iterator[Track]:
    images = root / "images"
    pictures = {path.relative_to(images).with_suffix(""): path for path in images.rglob("*.*")}

    def read(label: Path) -> Iterator[Track]:
        picture = pictures.get(label.relative_to(root / "labels").with_suffix(""))
        for fields in map(str.split, label.read_text("utf-8-sig").splitlines()):
            if picture and fields:
                x, y, width, height = map(float, fields[1:])
                yield still(picture, fields[0], (x - width / 2, y - height / 2, width, height), relative=True)

    return each(sorted(root.glob("labels/**/*.txt")), read, skipped)
