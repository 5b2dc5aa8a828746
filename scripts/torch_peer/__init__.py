"""PyTorch on CUDA as a peer. scripts/bench-torch is its entry point."""
