"""This package finds, undoes and guards what a function depends on and changes.

Nothing here needs a GPU.
"""
