"""Plots and HTML pages. They need the extra `report`."""
