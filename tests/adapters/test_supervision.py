import numpy as np
import pytest

import siamfda
from siamfda import Box, Result

supervision = pytest.importorskip("supervision")

SEEN, GONE = Result(Box(10, 20, 30, 40), 0.75, "tracking"), Result(Box(50, 5, 8, 9), 0.0, "lost")


@pytest.mark.parametrize("names", [("ball", "goal"), (7, 3)])
def test_results_go_there_and_back(names):
    detections = siamfda.to_detections(dict(zip(names, (GONE, SEEN), strict=True)), unseen=True)
    assert detections.xyxy.tolist() == [[50, 5, 58, 14], [10, 20, 40, 60]]
    assert (detections.confidence.tolist(), list(detections["status"])) == ([0, 0.75], ["lost", "tracking"])
    assert siamfda.from_detections(detections) == {names[0]: GONE.box, names[1]: SEEN.box}


@pytest.mark.parametrize(("results", "ids"), [({"a": GONE, "b": SEEN}, [1]), ({"a": GONE}, []), ({}, [])])
def test_only_seen_targets_are_drawn_and_they_keep_their_ids(results, ids):
    detections = siamfda.to_detections(results)
    assert detections.tracker_id.tolist() == ids
    drawn = supervision.BoxAnnotator().annotate(np.zeros((80, 80, 3), np.uint8), detections)
    assert drawn.any() == bool(ids)


def test_a_detectors_boxes_are_numbered_and_equal_ids_are_refused():
    corners = np.array([[1.0, 2, 4, 6], [5, 5, 9, 9]])
    assert siamfda.from_detections(supervision.Detections(corners)) == {0: (1, 2, 3, 4), 1: (5, 5, 4, 4)}
    with pytest.raises(siamfda.InputError, match="same name"):
        siamfda.from_detections(supervision.Detections(corners, tracker_id=np.array([4, 4])))
