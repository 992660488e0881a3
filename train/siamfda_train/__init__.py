"""Training: data sets, pairs, labels, losses and the loop."""
