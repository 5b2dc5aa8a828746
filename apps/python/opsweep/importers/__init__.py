"""`opsweep import`: vector folders from models, and from ONNX's operator tests."""
