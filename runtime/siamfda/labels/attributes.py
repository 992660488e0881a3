"""What is hard about each sequence, from whichever of the benchmarks' attribute files a set has."""

import re
from pathlib import Path

from siamfda.labels.sequences import Sequence
from siamfda.labels.text import read_text

OTB = ("IV", "OPR", "SV", "OCC", "DEF", "MB", "FM", "IPR", "OV", "BC", "LR")
LASOT = ("IV", "POC", "DEF", "MB", "CM", "ROT", "BC", "VC", "SV", "FOC", "FM", "OV", "LR", "ARC")


def _plain(name: str) -> str:
    """The lists spell Jogging.1 as Jogging-1, and in any case."""
    return name.lower().replace("-", ".")


def read_attributes(root: Path, sequences: list[Sequence]) -> dict[str, list[str]]:
    """The names of the sequences that have each attribute."""
    listed: dict[str, list[str]] = {}
    for path in root.glob("tb_*.txt"):
        for words in filter(None, (re.findall(r"[\w.-]+", line) for line in read_text(path).splitlines())):
            listed[_plain(words[0])] = words[1:]
    for path in (*root.glob("att/*.txt"), *root.glob("anno/att/*.txt")):
        flags = re.findall(r"\d", read_text(path))
        names = {len(OTB): OTB, len(LASOT): LASOT}.get(len(flags), ())
        listed[_plain(path.stem)] = [name for name, flag in zip(names, flags, strict=False) if flag == "1"]
    groups: dict[str, list[str]] = {}
    for sequence in sequences:
        own = sequence.location / "attrs.txt"
        # OTB's Human4 has one target, which the lists number 2.
        found = listed.get(_plain(sequence.name)) or listed.get(_plain(sequence.name) + ".2", [])
        for attribute in re.findall(r"\w+", read_text(own)) if own.is_file() else found:
            groups.setdefault(attribute, []).append(sequence.name)
    return dict(sorted(groups.items()))
