"""The torch network, checkpoint readers, and the export to ONNX graphs and a plan."""
