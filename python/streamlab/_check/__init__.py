"""This package is `streamlab check`, which finds the races in a PyTorch script.

Python only observes. The judge is the C++ checker that proves schedules and plans.
"""
