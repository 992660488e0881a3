"""What is done with a stream of steps: smoothing, and the summary."""

import numpy as np

from siamfda import Box, Result, Step
from siamfda.jobs.smoothing import smoothed
from siamfda.jobs.summary import MAX_STRETCHES, Summary
from siamfda.video.drawing import Drawing


def step(frame, x=0.0, status="tracking", score=0.9, time=None, **marks):
    results = {"a": Result(Box(x, 5, 100, 50), score, status)} if status else {}
    return Step(frame, frame / 30 if time is None else time, results, None, Drawing(), {}, **marks)


def smoothed_xs(steps):
    return np.array([one.results["a"].box.x for one in smoothed(steps)])


def test_smoothing_takes_out_jitter_and_adds_no_lag():
    random = np.random.default_rng(0)
    times = np.cumsum(random.uniform(0.02, 0.05, 200))
    path, noise = 100 * times + 20 * times**2, random.normal(0, 2, 200)
    exact, noisy = ([step(n, x, time=times[n]) for n, x in enumerate(xs)] for xs in (path, path + noise))
    assert np.abs(smoothed_xs(exact) - path).max() < 0.05
    assert (smoothed_xs(noisy) - path).std() < 0.6 * noise.std()


def test_smoothing_keeps_a_jerk():
    xs = np.repeat([0, 80], 10)
    assert np.abs(smoothed_xs([step(n, x) for n, x in enumerate(xs)]) - xs).max() <= 4 + 1e-9


def test_smoothing_stops_at_a_correction_and_at_a_loss():
    steps = [step(n, 0) for n in range(8)] + [step(8, 50, keyframes={"a"})]
    steps += [step(n, 50) for n in range(9, 15)] + [step(15, 50, "lost")]
    steps += [step(n, 200) for n in range(16, 22)]
    assert np.allclose(smoothed_xs(steps), [one.results["a"].box.x for one in steps])


def test_the_summary_counts_frames_with_a_target_and_lists_stretches():
    steps = [step(n, status=None) for n in range(5)] + [step(n) for n in range(5, 100)]
    steps[20:24] = step(20, score=0.1), step(21), step(22, status="occluded"), step(23, status="lost")
    steps[70] = step(70, disputed={"a"})
    summary = Summary()
    for one in steps:
        summary.add(one)
    assert str(summary).splitlines()[1:] == [
        "tracked 95 frames, up to frame 99",
        "target a: 93 tracked, 1 occluded, 1 lost; "
        "review frames 20-23 (lost, low score, occluded), 70 (the passes disagree)",
    ]


def test_an_endless_run_keeps_its_longest_stretches():
    summary = Summary()
    for frame in [0, 1, 2, *range(100, 10_000, 100)]:
        summary.add(step(frame, status="lost"))
    target = summary.targets["a"]
    assert (len(target.review), target.unlisted) == (MAX_STRETCHES, 100 - MAX_STRETCHES)
    assert (target.review[0].first, target.review[0].last) == (0, 2)
