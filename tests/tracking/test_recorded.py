"""The default rules give the recorded boxes and statuses on drawn clips, with release 0.1.0's plan.

After a deliberate change to the rules, record them again with `python -m tests.tracking.test_recorded`.
"""

import json

import numpy as np
import pytest

import siamfda
from tests.helpers import DATA, SCENE
from tests.tracking.clips import FAR, HOME, TWIN, picture


def occlusion():
    """The target passes behind a post."""
    for step in range(40):
        image = picture(HOME._replace(x=HOME.x + 9 * step))
        image[:, 200:290] = SCENE.ground[:, 200:290]
        yield image


def loss():
    """The target vanishes, and its twin stays."""
    yield from (picture(HOME._replace(x=HOME.x + 4 * step), TWIN) for step in range(8))
    yield from [picture(TWIN)] * 30


def recovery():
    """The target vanishes, and returns far away."""
    yield from [picture(HOME)] * 5 + [picture()] * 20
    yield from (picture(FAR._replace(y=FAR.y + 2 * step)) for step in range(25))


def follow(clip):
    first, *frames = clip()
    with siamfda.Model(DATA / "lite-0.1.0.plan", device="cpu", precision="fp32") as model:
        tracker = siamfda.MultiTracker(model)
        tracker.add(0, first, HOME)
        return [tracker.update(frame)[0] for frame in frames]


@pytest.mark.parametrize("clip", [occlusion, loss, recovery])
def test_boxes_and_statuses_are_as_recorded(clip):
    recorded, results = json.loads((DATA / "recorded_tracks.json").read_text())[clip.__name__], follow(clip)
    assert [result.status for result in results] == [row[0] for row in recorded]
    # A window is cut at whole pixels, so another CPU's rounding can move a box by a part of one.
    assert np.abs(np.array([result.box for result in results]) - [row[1:] for row in recorded]).max() < 0.5


if __name__ == "__main__":
    tracks = {
        clip.__name__: [[result.status, *np.round(result.box, 2).tolist()] for result in follow(clip)]
        for clip in (occlusion, loss, recovery)
    }
    (DATA / "recorded_tracks.json").write_text(json.dumps(tracks).replace("], ", "],\n") + "\n")
