"""DeepAtlas, as Sahu et al. use it: a segmentation and a registration network that teach each other."""
