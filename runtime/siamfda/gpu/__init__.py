"""What the GPU backends share: the device, our kernels, and the pipeline of one CUDA graph a frame."""
