"""ONNX-to-ONNX rewrites of a plan's fused FP32 graphs."""
