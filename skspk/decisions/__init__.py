"""From scores to decisions: quality measures, simulated trials, calibration and the verifier."""
