"""This package traces a function or a script for the C++ program `diagnose`.

Only function.py and trace.py import PyTorch, since a script may set variables first.
"""
