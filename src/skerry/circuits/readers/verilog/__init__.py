"""Verilog and SystemVerilog, read as a simulator reads them.

1. slang parses the files (`parsing`) and elaborates them. The `audit` accepts each construct by name
   (`vocabulary`), and notes what must be rewritten or refused (`procedures`, `control_flow`, `processes`,
   `stale_reads`).
2. The text is written out again (`rewriting`), and Yosys makes one module of cells from it (`yosys`). A
   netlist of standard cells takes a shorter way to such a module (`gates`).
3. The cells are accepted by name too (`cell_types`), and become gates (`elaborated`, `nets`, `arrays`,
   `cells`), which `clocking` puts on one clock.

`reading` joins the first two steps, and `synthesis` the rest.
"""
