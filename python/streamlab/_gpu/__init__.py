"""CUDA graphs: capturing, timing and verifying them."""
