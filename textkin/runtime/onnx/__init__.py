"""The CPU engine: writing a model as an ONNX graph, quantising it, and running it."""
