"""Statistical models of the simulation, and the geometry of improving a front."""
