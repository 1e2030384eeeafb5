"""Measure who speaks when beside sherpa-onnx, and the grouping of recordings by speaker."""
