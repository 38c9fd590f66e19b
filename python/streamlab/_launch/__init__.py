"""What a call does around its graph: the checks, and the copies in and out.

Nothing here needs a GPU.
"""
