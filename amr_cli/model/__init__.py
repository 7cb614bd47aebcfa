"""A stored model, and running it in torch or ONNX Runtime."""
