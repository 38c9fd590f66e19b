"""This package records a function as a list of operators, and plans and replays it.

Nothing here needs a GPU.
"""
