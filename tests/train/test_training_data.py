"""Data set readers, pairs, labels and losses."""

import json
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from siamfda import InputError
from siamfda_export.config import LITE, SIAMFDA
from siamfda_train.datasets import read_source
from siamfda_train.labels import make_labels, sample
from siamfda_train.losses import losses
from siamfda_train.pairs import PairSet
from siamfda_train.recipe import Jitter, Loss, read_recipe
from siamfda_train.views import Sprite, bounds, random_view
from tests.helpers import write_video

MASK = np.pad(np.ones((30, 60), np.uint8), ((20, 50), (40, 100)))  # the box 40, 20, 60, 30 in 200 x 100
PICTURE = np.dstack([MASK * 255] * 3)


def xml(origin, head=""):
    edges = zip(("xmin", "ymin", "xmax", "ymax"), np.add([40, 20, 99, 49], origin), strict=True)
    body = f"<bndbox>{''.join(f'<{name}>{value}</{name}>' for name, value in edges)}</bndbox>"
    part = head and f"<part><name>head</name>{body}</part>"
    return f"<annotation><object><name>cat</name><trackid>0</trackid>{part}{body}</object></annotation>"


COCO = {
    "images": [{"id": 7, "file_name": "a.jpg"}],
    "annotations": [{"image_id": 7, "category_id": 1, "bbox": [40, 20, 60, 30]}],
}
TRUTH = "40,20,60,30\n" * 2
LAYOUTS = {
    "voc": {"JPEGImages/a.jpg": PICTURE, "Annotations/a.xml": xml(1)},
    "voc-heads": {"JPEGImages/a.jpg": PICTURE, "Annotations/a.xml": xml(1, "head")},
    "voc-masks": {"JPEGImages/a.jpg": PICTURE, "SegmentationObject/a.png": MASK},
    "det": {"Data/DET/train/n1/a.JPEG": PICTURE, "Annotations/DET/train/n1/a.xml": xml(0)},
    "vid": {
        f"{top}/VID/train/p/s/00000{i}.{end}": what
        for i in (0, 1)
        for top, end, what in (("Data", "JPEG", PICTURE), ("Annotations", "xml", xml(0)))
    },
    "coco": {"train2017/a.jpg": PICTURE, "annotations/instances_train2017.json": json.dumps(COCO)},
    "yolo": {"images/train/a.jpg": PICTURE, "labels/train/a.txt": "3 0.35 0.35 0.3 0.3\n\n"},
    "masks": {"images/a.jpg": PICTURE, "masks/a.png": PICTURE},
    "davis": {"JPEGImages/480p/cat/00000.jpg": PICTURE, "Annotations/480p/cat/00000.png": MASK},
    "got10k": {
        f"{part}/s/{name}": what
        for part in ("train", "test")
        for name, what in (("1.jpg", PICTURE), ("2.jpg", PICTURE), ("groundtruth.txt", TRUTH))
    },
    "lasot": {"testing_set.txt": "cat-2"}
    | {
        f"cat/cat-{n}/{name}": what
        for n in (1, 2)
        for name, what in (("img/1.jpg", PICTURE), ("img/2.jpg", PICTURE), ("groundtruth.txt", TRUTH))
    },
    "video": {"a.mp4": [PICTURE] * 2, "a.txt": TRUTH},
    "youtube": {
        "cat/ab_defghijk_1000_3_0.jpg": PICTURE,
        "yt_bb_detection_train.csv": "ab_defghijk,1000,3,cat,0,present,0.2,0.5,0.2,0.5\n"
        "ab_defghijk,2000,3,cat,0,absent,-1,-1,-1,-1\n",
    },
}


def lay_out(files):
    for name, content in files.items():
        (path := Path("set", name)).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            path.write_text(content)
        elif isinstance(content, list):
            write_video(path, content)
        else:
            image = Image.fromarray(content)
            if content is MASK:
                image.putpalette([0, 0, 0, 128, 0, 0])
            image.save(path)
    return Path("set")


@pytest.mark.parametrize("kind", LAYOUTS)
def test_each_layout_gives_the_object_and_a_true_pair(kind):
    source = read_source(kind, lay_out(LAYOUTS[kind]), 1, skipped := [])
    (track,) = source.tracks
    assert not skipped and np.allclose(
        track.boxes * ([200, 100] * 2 if track.relative else 1), [40, 20, 60, 30]
    )
    pair = PairSet(
        [source],
        replace(read_recipe("paper").pairs, negative=0, search=Jitter(shift=60)),
        SIAMFDA.geometry,
        0,
    )[0]
    assert (
        np.abs(bounds(cv2.normalize(pair.search[:, :, 1], None, 0, 255, cv2.NORM_MINMAX)) - pair.box).max()
        <= 2
    )


def test_corrupt_files_are_skipped_by_name():
    corrupt = {"Annotations/b.xml": "<annot", "Annotations/c.xml": xml(1), "JPEGImages/c.jpg": "junk"}
    source = read_source("voc", lay_out(LAYOUTS["voc"] | corrupt), 1, skipped := [])
    pairs = PairSet([source], read_recipe("lite").pairs, LITE.geometry, 0)
    assert [Path(name).name for name in skipped] == ["b.xml"]
    assert {Path(name).name for index in range(9) for name in pairs[index].skipped.splitlines()} == {"c.jpg"}
    Path("set/JPEGImages/a.jpg").write_text("junk")
    with pytest.raises(InputError, match="no usable pair"):
        pairs[0]


@given(st.integers(0, 10**6))
def test_the_box_follows_the_pixels_through_any_distortion(seed):
    sprite = Sprite(PICTURE, np.array([40.0, 20, 60, 30]), MASK * 255)
    view = random_view(np.random.default_rng(seed), sprite, read_recipe("lite").pairs.search, 255, 127)
    assert (
        np.abs(
            bounds(view.draw(np.zeros((255, 255, 3), np.uint8))[:, :, 0].copy()) - bounds(view.outline())
        ).max()
        <= 1
    )


@pytest.mark.parametrize(
    ("half", "shape", "positives"),
    [((20, 40), "adaptive", 21), ((20, 40), "ellipse", 11), ((9, 40), "adaptive", 5)],
)
def test_the_papers_labels(half, shape, positives):
    box = torch.tensor([[-half[0], -half[1], *half]] * 2, dtype=torch.float32)
    labels = make_labels(box, torch.tensor([True, False]), SIAMFDA.geometry, shape)
    assert labels.positive.sum(1).tolist() == [positives, 0] and not (labels.positive & labels.negative).any()
    assert labels.sides[0, :, 313].tolist() == [half[0] + 8, half[1], half[0] - 8, half[1]]
    assert labels.negative[0, 0] and labels.negative[1, 312] and not labels.negative[1, 0]
    assert sample(labels.positive, 16).sum(1).tolist() == [min(positives, 16), 0]


def test_the_papers_loss_by_hand():
    box, present = torch.tensor([[-20.0, -40, 20, 40]]), torch.tensor([True])
    doubled = 2 * make_labels(box, present, SIAMFDA.geometry, "adaptive").sides.clamp(min=1).view(
        1, 4, 25, 25
    )
    loss = losses(torch.zeros(1, 1, 25, 25), doubled, box, present, SIAMFDA.geometry, Loss(box_weight=3))
    assert loss.total.item() == pytest.approx((16 * 0.25 + 48 * 0.75) * 0.25 * np.log(2) + 3 * np.log(4))
