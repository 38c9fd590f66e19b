"""What a function depends on and changes: finding it, undoing it and guarding it.

Nothing here needs a GPU.
"""
