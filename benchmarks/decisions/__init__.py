"""Measure whether decisions hold: false accepts, misses and refusals, beside their limits.

The verifier is asked for 1% false accepts and is never calibrated on these speakers or channels.
It is reached only through the public API, and the channels share no code with those it trains on.
"""
