"""This package stands in for the card where there is none.

Tensors stay on the CPU and compute real values. A mark on a storage says that it is on
the card or pinned, and streams and events only tell the watcher what a script asked.
"""
