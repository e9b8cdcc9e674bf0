"""Run the same stimulus on the design's source in Icarus Verilog or Verilator, and compare."""
