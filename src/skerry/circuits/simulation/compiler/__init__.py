"""From a netlist to machine code: hash the logic, map it to tables of three inputs, order them, compile."""
