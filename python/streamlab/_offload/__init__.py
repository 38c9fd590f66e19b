"""This package runs a model whose weights don't fit on the card.

model.py       offload and undo_offload
selection.py   which tensors stay on the card as they are
tensor.py      what stands in the model for each of the others
store.py       runs an operator on weights, which it brings to the card first
placement.py   carries out one plan, through link.py and the copies in host.py
calls.py       learns the order and times of a call, and plans again
"""
