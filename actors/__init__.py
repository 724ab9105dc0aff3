"""Everything that touches Ray: start-up, simulator pool, surrogate actor and shared cache."""

import os

# Ray reads this at import. Under `uv run` it would copy the project and build a new environment.
os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
