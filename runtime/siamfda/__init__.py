"""The SiamFDA visual tracker: given a box in one frame, follow that object through a video."""
