"""The benchmark behind `scripts/benchmark`: problems, peers, stored traces and the report."""
