"""Netlists of standard cells. Yosys reads the library, and the instances are joined up without it."""
