"""Everything that needs torch: networks, training, inference and the Ray jobs that run them."""

import os

# OpenMP's threads spin for milliseconds as they wait. If anything else wants a core, the dashboard for one, that makes
# training several times slower. It reads this when torch is loaded.
os.environ.setdefault("GOMP_SPINCOUNT", "30000")
