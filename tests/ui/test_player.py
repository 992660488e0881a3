"""Stepping, seeking and correcting, with a scripted user in place of the screen."""

import math
import threading
from pathlib import Path

import pytest

import siamfda
from siamfda.boxes import Box
from siamfda.jobs.job import Job
from siamfda.jobs.loop import Pass, follow
from siamfda.labels.starts import Start, read_starts
from siamfda.ui import review
from siamfda.ui.corrections import Corrections
from siamfda.ui.events import Click, Drag, Key, Seek
from siamfda.ui.review import Review
from siamfda.ui.window import Window
from siamfda.video.opening import open_source
from siamfda.video.source import END, START, Position
from tests.helpers import SCENE, write_clip
from tests.video.clips import shown_number, write_numbered
from tests.video.test_timeline import blank_packets

BOX, OTHER = Box(4, 4, 16, 12), Box(40, 14, 16, 12)


class ScriptedScreen:
    """It gives its events one by one, and then quits. None lets a frame be played."""

    dragging = has_event = closed = False

    def __init__(self, *events):
        self.events = [Key(event) if isinstance(event, str) else event for event in events]
        self.numbers, self.text = [], ""  # the frame that was shown before each event

    def show(self, image, text, picked=None):
        self.text = text

    def next_event(self, until=math.inf):
        self.numbers.append(int(self.text.split()[1].rstrip(",")))
        self.closed = not self.events
        return self.events.pop(0) if self.events else None

    def show_bar(self, shown, tracked, keyframes):
        assert 0 <= shown <= tracked <= 1

    def close(self):
        pass


@pytest.fixture
def open_window(monkeypatch):
    def open_with(screen, path, **job):
        monkeypatch.setattr(Window, "_open", lambda *_: screen)
        return Window(Job(str(path), **job), True, threading.Event())

    return open_with


@pytest.fixture
def play(model, open_window):
    def run(*events, count=40, **job):
        screen, path = ScriptedScreen(*events), write_numbered("clip.mp4", count)
        starts, end = open_window(screen, path, **job).review(
            open_source(str(path)),
            [Start(0, "a", BOX, "car")],
            START,
            END,
            lambda: siamfda.MultiTracker(model),
        )
        return screen.numbers, starts, end

    return run


def test_stepping_and_seeking_both_ways(play):
    numbers, _, end = play(None, "right", "left", "left", "left", "down", "right", "up", Seek(0.8), "home")
    assert numbers == [0, 1, 2, 1, 0, 0, 25, 26, 1, 31, 0] and end == Position(31)
    assert not list(Path().glob("*.csv"))


def test_it_closes_at_the_end_unless_it_was_paused(play):
    assert play(*[None] * 9, count=3) == ([0, 1, 2], [Start(0, "a", BOX, "car")], END)
    assert play("space", "space", None, None, None, "left", count=3)[0][-2:] == [2, 1]


def test_it_opens_on_the_first_frame_asked_for_and_can_finish_unseen(play):
    numbers, _, end = play("f", start=Position(4))
    assert numbers == [4] and end == END


def test_corrections_are_saved_as_they_are_made_and_replace_no_file(play):
    Path("clip.corrections.csv").write_text("earlier work")
    moved = BOX._replace(x=6)
    script = [
        "right",
        "n",
        Drag(OTHER),
        "right",
        "1",
        "tab",
        Drag(moved),
        "right",
        "tab",
        "e",
        Drag(BOX),
        "u",
    ]
    _, starts, _ = play(*script)
    assert starts == [
        Start(0, "a", BOX, "car"),
        Start(1, "1", OTHER),
        Start(2, "a", moved, "car"),
        Start(3, "1", None),
    ]
    assert read_starts(Path("clip.corrections2.csv")) == starts
    assert Path("clip.corrections.csv").read_text() == "earlier work"


def test_a_correction_that_cannot_be_saved_still_counts():
    corrections = Corrections([], Path("absent/clip"))
    corrections.set(3, "1", BOX)
    assert corrections.starts == [Start(3, "1", BOX)] and "could not be saved" in corrections.note


def test_tracking_again_from_a_correction_equals_tracking_from_the_start(model, monkeypatch):
    monkeypatch.setattr(review, "STATE_SPACING", 2)
    monkeypatch.setattr(review, "MOST_STATES", 4)
    source, starts = open_source(str(write_clip(Path("a.mp4"), 14))), [Start(0, "1", SCENE.box(0))]
    seen = Review(source, starts, START, END, lambda: siamfda.MultiTracker(model))
    for change in (None, Start(10, "1", SCENE.box(12)), Start(8, "2", Box(300, 200, 50, 60))):
        if change:
            starts = [*starts, change]
            seen.restart(starts, change.frame)
            assert 0 < len(seen.numbers) <= change.frame
        while seen.track_next():
            pass
    fresh = Pass(siamfda.MultiTracker(model), starts)
    assert seen.results == [fresh.tracker.results for _ in follow(source.frames(), fresh)]


def test_the_frames_shown_are_the_right_ones_also_beyond_those_kept(model, monkeypatch):
    monkeypatch.setattr(review, "MOST_FRAMES_KEPT", 5)
    source = open_source(str(blank_packets(write_numbered("a.mp4", 70), 28, 33)))
    seen = Review(source, [], START, END, lambda: siamfda.MultiTracker(model))
    while seen.track_next():
        pass
    assert seen.ended and seen.furthest == 69 and len(seen.numbers) < 70
    for number in [*range(69, 39, -1), 3, 4, 6, 19, 50, 51]:
        assert shown_number(seen.frame(seen.place_of(number), backward=number > 39).frame) == number


def test_a_live_source_can_be_paused_and_corrected(model, open_window):
    screen = ScriptedScreen(None, "space", "n", Drag(OTHER), Click(8, 8), "e", "space")
    window, tracker = open_window(screen, "0"), siamfda.MultiTracker(model)
    for timed in open_source(str(write_numbered("a.mp4", 2))).frames():
        if timed.number == 0:
            tracker.add("1", timed.frame, BOX)
        window.watch(timed, tracker)
    assert {name: result.box for name, result in tracker.results.items()} == {"2": OTHER}
    saved = read_starts(Path("stream.corrections.csv"))
    assert set(saved) == {Start(0, "1", BOX), Start(1, "2", OTHER), Start(1, "1", None)}
    assert window.notes == ["the corrections are saved in stream.corrections.csv"]
