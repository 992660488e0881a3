"""The OpenVINO backend, for BF16 on a CPU, which ONNX Runtime lacks."""
