"""What every estimator shares: validation, labels, batches, the cache and the protocol."""
