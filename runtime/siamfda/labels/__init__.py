"""Box tables, ground truth, data set layouts and text outputs."""
