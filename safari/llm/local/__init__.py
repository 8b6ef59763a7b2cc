"""Models that run on this computer. All loading of torch and ONNX is here."""
