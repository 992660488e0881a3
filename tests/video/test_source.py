"""Positions in a source."""

import subprocess
import sys

import pytest

from siamfda import InputError
from siamfda.video.source import Position


@pytest.mark.parametrize(
    ("text", "expected"), [("12", (12, False)), ("2.5s", (2.5, True)), ("1:02:03.5", (3723.5, True))]
)
def test_positions(text, expected):
    assert Position.parse(text) == expected


@pytest.mark.parametrize("text", ["", "-1", "1.5", "1:2:3:4", "2 s", "٣", "nan", "1e3"])
def test_what_is_no_position_is_refused(text):
    with pytest.raises(InputError, match="give a frame number"):
        Position.parse(text)


def test_ffmpeg_and_pillow_are_loaded_only_for_sources_that_need_them():
    modules = "siamfda.video.opening, siamfda.video.reader, siamfda.video.writer"
    code = f"import sys, {modules}; print(sorted({{'av', 'PIL'}} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
