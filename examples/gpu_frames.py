"""Track frames that are already on the GPU, with no copy. Usage: gpu_frames.py VIDEO X,Y,W,H"""

import sys

import cv2
import torch

import siamfda


def gpu_frames(path):
    """Stands for a hardware decoder. Any uint8 BGR array with `__cuda_array_interface__` will do."""
    video = cv2.VideoCapture(path)
    while (frame := video.read()[1]) is not None:
        yield torch.from_numpy(frame).cuda()


frames = gpu_frames(sys.argv[1])
with siamfda.Tracker(device="cuda", max_batch=1) as tracker:
    tracker.init(next(frames), [float(value) for value in sys.argv[2].split(",")])
    for frame in frames:
        found, box = tracker.update(frame)
        print(found, *map(round, box))
