"""Least squares without derivatives. A fit's residuals are called misfits here, unlike a constraint's."""
