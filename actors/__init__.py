"""Everything that touches Ray: start-up, simulator pool, surrogate actor and shared cache."""
