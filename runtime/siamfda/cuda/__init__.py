"""The CUDA driver, NVRTC, and launches of our kernels."""
