"""Box tables, ground truth, the layouts of data sets, and every text output."""
