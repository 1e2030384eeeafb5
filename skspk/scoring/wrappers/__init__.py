"""Classifiers that wrap other systems. Each knows them only through the protocol."""
