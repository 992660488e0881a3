"""The writer of each format of labels, by the ending of its files. Longer endings come first."""

from siamfda.labels.cvat_writing import CvatWriter
from siamfda.labels.detection_formats import CocoWriter, YoloWriter
from siamfda.labels.line_formats import BoxLinesWriter, CsvWriter, JsonLinesWriter, MotWriter
from siamfda.labels.writer import LabelWriter

LABEL_FORMATS: dict[str, type[LabelWriter]] = {
    "mot.txt": MotWriter,
    "cvat.xml": CvatWriter,
    "coco.json": CocoWriter,
    "yolo.zip": YoloWriter,
    "txt": BoxLinesWriter,
    "csv": CsvWriter,
    "jsonl": JsonLinesWriter,
}
