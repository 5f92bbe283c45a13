"""Everything that needs torch: networks, training, inference and the Ray jobs that run them."""
