"""Verilog and SystemVerilog, read as a simulator reads them.

slang parses the files (`parsing`), the text is rewritten (`rewriting`) for Yosys to elaborate (`yosys`), and
its cells become gates (`elaborated`, `nets`, `arrays`, `cells`) for `clocking` to put on one clock.
`synthesis` joins these steps.
"""
