"""What runs a model: torch, ONNX Runtime, and the conversion from one to the other."""
