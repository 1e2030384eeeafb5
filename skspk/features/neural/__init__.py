"""From audio to embeddings, by an ONNX network. The ``neural`` extra is imported at first use."""
