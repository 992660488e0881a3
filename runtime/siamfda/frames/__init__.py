"""Pictures in arrays, YUV planes or GPU memory, and crops of them."""
