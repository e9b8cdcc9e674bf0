"""Trust regions on Taylor models: for least squares, and for a cost within cheap constraints.

A fit's residuals are called misfits here, as the engine's residuals are those of constraints.
"""
