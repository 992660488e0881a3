"""fda-eval: the tracking benchmarks' protocols and measures."""
