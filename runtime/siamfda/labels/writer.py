"""What every writer of labels is given, and what it does."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from siamfda.results import Result

Results = Mapping[str, Result]
STANDARD_OUTPUT = Path("-")
DEFAULT_CLASS = "object"


@dataclass(frozen=True)
class VideoFacts:
    name: str
    width: int
    height: int
    categories: Mapping[str, str] = field(default_factory=dict)  # each target's class, where it has one
    images: Sequence[str] = ()  # the file of each frame, for a folder of images
    count: int | None = None  # of the whole video's frames, where it is known

    def image_name(self, number: int) -> str:
        """A video's frames are named as CVAT names them."""
        return self.images[number] if number < len(self.images) else f"frame_{number:06}.png"


class LabelWriter(ABC):
    """Call `write` for each frame in order, and then `close`, also after an error."""

    def __init__(self, path: Path, video: VideoFacts) -> None:
        self.path, self.video = path, video
        self.classes = list(dict.fromkeys(filter(None, video.categories.values())))
        self._numbers: dict[str, int] = {}

    def write(self, number: int, time: float, results: Results, keyframes: Set[str] = frozenset()) -> None:
        """`keyframes` names the targets whose box in this frame is the user's own."""
        with self._naming_the_file():
            self._write(number, time, results, keyframes)

    def close(self) -> None:
        with self._naming_the_file():
            self._close()

    @abstractmethod
    def _write(self, number: int, time: float, results: Results, keyframes: Set[str]) -> None: ...

    @abstractmethod
    def _close(self) -> None: ...

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            error.filename = "standard output" if self.path == STANDARD_OUTPUT else str(self.path)
            raise

    def target_number(self, name: str) -> int:
        """From 0, in order of first appearance."""
        return self._numbers.setdefault(name, len(self._numbers))

    def class_number(self, name: str) -> int:
        """The place of a target's class in `classes`."""
        category = self.video.categories.get(name) or DEFAULT_CLASS
        if category not in self.classes:
            self.classes.append(category)
        return self.classes.index(category)
