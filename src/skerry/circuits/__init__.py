"""Partition a circuit for parallel cycle-based simulation, and simulate it."""

from skerry.circuits.files import read_partition
from skerry.circuits.memetic import Memetic
from skerry.circuits.netlist import Netlist
from skerry.circuits.readers import read_netlist
from skerry.circuits.result import Partitioning
from skerry.circuits.search import partition
from skerry.circuits.simulation import Simulation, simulate
from skerry.circuits.writers import write_blocks

__all__ = [
    "Memetic",
    "Netlist",
    "Partitioning",
    "Simulation",
    "partition",
    "read_netlist",
    "read_partition",
    "simulate",
    "write_blocks",
]
