"""This package does the checks and the copies that a call makes around its graph.

Nothing here needs a GPU.
"""
