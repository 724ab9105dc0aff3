"""What the genetic methods share: operators, and the population that survives."""
