"""One job in a batch scheduler's queue for each simulation."""
