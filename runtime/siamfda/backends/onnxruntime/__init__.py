"""The ONNX Runtime backend, and the forms of a graph that are fastest on a CPU."""
