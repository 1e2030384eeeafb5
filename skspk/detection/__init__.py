"""Error rates and costs as plain functions, which `skspk.metrics` makes public."""
