"""How data sets name their folders."""

IMAGE_FOLDERS = ("img", "imgs", "color")  # where the benchmarks keep a sequence's images
