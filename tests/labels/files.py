from pathlib import Path

from hypothesis import HealthCheck, settings

from siamfda._util.files import growing_output
from siamfda.labels.formats import LABEL_FORMATS
from siamfda.labels.writer import VideoFacts

reuses_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def saved(text, name="boxes.txt"):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return Path(name)


def written(ending, frames, categories=None, keyframes=None, count=None, stem="clip"):
    """An output of ours, from each frame's results by its number."""
    path = Path(f"{stem}.{ending}")
    with growing_output(path):
        writer = LABEL_FORMATS[ending](path, VideoFacts(stem, 640, 360, categories or {}, count=count))
        for number, results in frames.items():
            writer.write(number, number / 25, results, (keyframes or {}).get(number, set()))
        writer.close()
    return path
