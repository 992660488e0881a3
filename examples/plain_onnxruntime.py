"""fda-export's two ONNX files on stock ONNX Runtime, without siamfda.

Usage: plain_onnxruntime.py VIDEO X,Y,W,H
"""

import sys

import cv2
import numpy as np
import onnxruntime

template = onnxruntime.InferenceSession("siamfda.template.onnx")
search = onnxruntime.InferenceSession("siamfda.search.onnx")
facts = {key: float(value) for key, value in search.get_modelmeta().custom_metadata_map.items()}
search_size = search.get_inputs()[0].shape[-1]  # it differs between models


def scale_of(size):
    """Crop pixels to a frame pixel: the target and its context fill 127."""
    return 127 / np.sqrt(np.prod(size + size.mean()))


def crop(frame, centre, scale, side, fill):
    matrix = np.column_stack([scale * np.eye(2), (side - 1) / 2 - scale * centre])
    return cv2.warpAffine(frame, matrix, (side, side), borderValue=fill).transpose(2, 0, 1)[None].astype("f")


video = cv2.VideoCapture(sys.argv[1])
frame = video.read()[1]
corner, size = np.array(sys.argv[2].split(","), float).reshape(2, 2)
centre, fill = corner + (size - 1) / 2, cv2.mean(frame)

image = crop(frame, centre, scale_of(size), 127, fill)
inside_x, inside_y = np.abs(np.arange(127) - 63) <= size[:, None] * scale_of(size) / 2
image += (facts["fade"] * (128 - image) * ~np.outer(inside_y, inside_x)).astype("f")
(kernels,) = template.run(None, {"template": image})

while (frame := video.read()[1]) is not None:
    scale = scale_of(size)
    cls, loc = search.run(None, {"search": crop(frame, centre, scale, search_size, fill), "kernels": kernels})
    score, hann = 1 / (1 + np.exp(-cls[0, 0])), np.hanning(cls.shape[-1])
    merit = (1 - facts["window"]) * score + facts["window"] * np.outer(hann, hann)
    row, column = np.unravel_index(merit.argmax(), merit.shape)
    near, far = loc[0, :, row, column].reshape(2, 2) / scale
    centre += (np.array([column, row]) - len(hann) // 2) * facts["stride"] / scale + (far - near) / 2
    size += facts["rate"] * score[row, column] * (near + far - size)
    print(*np.round([*(centre - (size - 1) / 2), *size], 1))
