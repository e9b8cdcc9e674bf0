"""The user's objective and constraints, in the forms that back ends call.

Workers import this package, so only `compiled` and `choice` may import Numba.
"""
