"""Windows that the CPU spreads over its cores."""

import numpy as np
import pytest

import siamfda
from siamfda.frames.base import ArrayFrame, Window
from tests.helpers import SCENE


@pytest.mark.parametrize(("threads", "count"), [(2, 2), (2, 3), (3, 2), (3, 4), (3, 5)])
def test_each_window_of_a_batch_has_the_maps_that_it_has_alone(threads, count):
    frame = ArrayFrame(SCENE.ground)
    windows = [Window(frame, 40 * index, 20 * index, 150, (0, 0, 0)) for index in range(count)]
    with siamfda.Model(device="cpu", threads=threads) as model:
        templates = [model.template(window) for window in windows]
        alone = [model.search([window], [own]) for window, own in zip(windows, templates, strict=True)]
        for batch, singles in zip(model.search(windows, templates), zip(*alone, strict=True), strict=True):
            np.testing.assert_allclose(batch, np.concatenate(singles), rtol=1e-4, atol=1e-4, equal_nan=False)
