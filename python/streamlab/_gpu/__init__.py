"""This package captures, times and verifies CUDA graphs."""
