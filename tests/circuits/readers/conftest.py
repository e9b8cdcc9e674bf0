import pytest

from skerry.circuits import read_netlist


@pytest.fixture
def read(tmp_path):
    """Read a module `t` whose body starts on line 2, with any other modules after it."""

    def read(body, ports="input clk, input [3:0] a, output [3:0] y", others="", **options):
        (tmp_path / "t.sv").write_text(f"module t({ports});\n{body}\nendmodule\n{others}\n")
        return read_netlist(tmp_path / "t.sv", **options)

    return read
