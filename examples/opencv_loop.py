"""OpenCV's tracker loop, with one line changed. Usage: opencv_loop.py VIDEO X,Y,W,H"""

import sys

import cv2

import siamfda

video = cv2.VideoCapture(sys.argv[1])
ok, frame = video.read()
tracker = siamfda.Tracker()  # was cv2.TrackerCSRT_create()
tracker.init(frame, [float(value) for value in sys.argv[2].split(",")])
while True:
    ok, frame = video.read()
    if not ok:
        break
    found, box = tracker.update(frame)
    x, y, w, h = map(round, box)  # boxes are fractional, and OpenCV draws at whole pixels
    print(found, x, y, w, h)
