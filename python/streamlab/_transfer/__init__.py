"""This package runs the C++ prefetcher on tensors, for `pipeline` and `prefetch`."""
