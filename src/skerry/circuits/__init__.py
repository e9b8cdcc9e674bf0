"""Partition a circuit for parallel cycle-based simulation, and simulate it."""

from skerry.circuits.netlist import Netlist
from skerry.circuits.partition_file import read_partition
from skerry.circuits.readers import read_netlist
from skerry.circuits.search.memetic import Memetic
from skerry.circuits.search.partition import partition
from skerry.circuits.search.result import Partitioning
from skerry.circuits.simulation import DesignError, Simulation, Simulator, simulate
from skerry.circuits.writers import write_blocks

__all__ = [
    "DesignError",
    "Memetic",
    "Netlist",
    "Partitioning",
    "Simulation",
    "Simulator",
    "partition",
    "read_netlist",
    "read_partition",
    "simulate",
    "write_blocks",
]
