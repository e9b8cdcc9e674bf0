"""Turn a design with any clocking into a netlist whose latches all change once a cycle."""
