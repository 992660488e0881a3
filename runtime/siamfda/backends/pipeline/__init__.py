"""What the cuDNN and TensorRT backends share."""
