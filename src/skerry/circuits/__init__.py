"""Partition a circuit for parallel cycle-based simulation."""

from skerry.circuits.files import read_partition
from skerry.circuits.memetic import Memetic
from skerry.circuits.netlist import Netlist
from skerry.circuits.readers import read_netlist
from skerry.circuits.result import Partitioning
from skerry.circuits.search import partition

__all__ = ["Memetic", "Netlist", "Partitioning", "partition", "read_netlist", "read_partition"]
