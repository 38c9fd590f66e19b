"""This package watches PyTorch's operators, and says what each reads and writes.

It imports nothing that records, undoes or replays a call, and it needs no GPU.
"""
