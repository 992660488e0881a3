"""Read, track and write with one call. Usage: one_call.py VIDEO X,Y,W,H"""

import sys

import siamfda

box = [float(value) for value in sys.argv[2].split(",")]
run = siamfda.track(sys.argv[1], {"target": box}, smooth=True, outputs=["boxes.csv", "drawn.mp4"])
for step in run:
    result = step.results["target"]
    print(step.frame, result.status, *result.box.rounded())
print(run.summary, file=sys.stderr)
