# Sahu et al.'s method: a segmentation and a registration network teach each other on aligned scans.
network: deepatlas
post_processing: islands
selection: propagation
