"""A model as ONNX graphs: making them, and running them."""
