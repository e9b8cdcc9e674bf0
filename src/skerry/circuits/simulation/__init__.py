"""Cycle-based simulation of gates. Each block of a partition is compiled to straight-line machine code."""

from skerry.circuits.simulation.checking import MismatchError
from skerry.circuits.simulation.result import Simulation
from skerry.circuits.simulation.runs import simulate
from skerry.circuits.simulation.simulator import Simulator
from skerry.circuits.simulation.stops import DesignError, StopEvent

__all__ = ["DesignError", "MismatchError", "Simulation", "Simulator", "StopEvent", "simulate"]
