"""Models as ONNX graphs: a folder to take away, or the cached fast path."""
