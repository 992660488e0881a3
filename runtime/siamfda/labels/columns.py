"""The names that tables give their columns, and the ways in which four of them make a box."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

SYNONYMS = {  # where a table has two of a kind, the earlier one is used
    "source": ("source", "video", "path", "file", "filename", "url"),
    "frame": ("frame", "framenumber", "frameno", "frameindex", "frameidx", "frameid"),
    "name": ("name", "target", "trackid", "trackerid", "track", "id"),
    "class": ("class", "classname", "category", "label", "classid"),
    "status": ("status",),
}
Kind = Literal["size", "corners", "centre"]


class BoxColumns(NamedTuple):
    names: tuple[str, ...]
    kind: Kind
    origin: int = 0  # the number of the first frame and of the first pixel

    def box_values(self, values: Sequence[float]) -> tuple[float, float, float, float]:
        """x, y, w, h, from the values of these columns."""
        x, y, third, fourth = values
        if self.kind == "corners":
            return x, y, third - x, fourth - y
        if self.kind == "centre":
            return x - third / 2, y - fourth / 2, third, fourth
        return x - self.origin, y - self.origin, third, fourth


_TOP_LEFT = (("x", "y"), ("left", "top"), ("x0", "y0"), ("x1", "y1"), ("xmin", "ymin"))
_CENTRE = (("cx", "cy"), ("xc", "yc"), ("xcenter", "ycenter"), ("centerx", "centery"))
_CORNERS = (
    ("x0", "y0", "x1", "y1"),
    ("x1", "y1", "x2", "y2"),
    ("x", "y", "x2", "y2"),
    ("xmin", "ymin", "xmax", "ymax"),
    ("left", "top", "right", "bottom"),
    ("xtl", "ytl", "xbr", "ybr"),
)
# Corners come before the other sizes, because beside them width and height are often the picture's.
BOX_COLUMNS = (
    BoxColumns(("x", "y", "w", "h"), "size"),
    *(BoxColumns(names, "corners") for names in _CORNERS),
    *(BoxColumns((*names, "w", "h"), "size") for names in _TOP_LEFT[1:]),
    *(BoxColumns((*names, "w", "h"), "centre") for names in _CENTRE),
    BoxColumns(("bbleft", "bbtop", "bbwidth", "bbheight"), "size", origin=1),  # MOTChallenge's names
)
BOX_WORDS = {name for columns in BOX_COLUMNS for name in columns.names} | {"box", "bbox"}
KNOWN_WORDS = BOX_WORDS.union(*SYNONYMS.values())


def column_word(cell: str) -> str:
    """A header's cell without its case, spaces, punctuation and unit: "Width (px)" is "w"."""
    word = re.sub(r"[(\[](px|pixels?)[)\]]|[^\w%]|_", "", cell.lower()).replace("centre", "center")
    return {"width": "w", "height": "h"}.get(word, word)
