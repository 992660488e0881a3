"""The TensorRT backend and its plugin."""
