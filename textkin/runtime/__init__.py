"""Running a network: model files, tokens, batches, and the ONNX and torch engines."""
