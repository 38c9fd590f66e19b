"""A function as a list of operators: recording, planning and replaying it.

Nothing here needs a GPU.
"""
