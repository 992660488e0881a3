"""The cuDNN backend: convolutions from cuDNN or our own kernels, whichever is faster."""
