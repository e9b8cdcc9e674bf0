"""Write a netlist for each block of a partition."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from skerry.circuits.blocks import Assignment, Block, split
from skerry.circuits.netlist import NO_FUNCTION, Function, Netlist, distinct
from skerry.errors import InputError

_MAX_TABLE_INPUTS = 12  # Yosys reads no wider .names
_MAX_PARITY_INPUTS = 4  # a parity's rows double with each input
_UNSAFE = re.compile(r"[^!-~]|[#=\\]|^\.")


def write_blocks(
    netlist: Netlist,
    latch_blocks: ArrayLike,
    output_blocks: ArrayLike,
    folder: str | os.PathLike[str],
    k: int = 1,
) -> list[Path]:
    """Write block_0.blif, block_1.blif and so on, or rcp_output.txt for RepCut's graph. Return the paths.

    A latch that other blocks read is an output of its owner and an input of each reader, under one name.
    Give `k` if the last blocks may be empty. The surplus blocks of an earlier partition are removed, as
    they would pass for part of this one.
    """
    blocks = split(netlist, Assignment.checked(netlist, latch_blocks, output_blocks, k))
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    if netlist.graph_ids is not None:
        ids = (np.sort(netlist.graph_ids[block.nodes]).tolist() for block in blocks)
        path = folder / "rcp_output.txt"
        path.write_text("".join(",".join(map(str, row)) + "\n" for row in ids), newline="\n")
        return [path]
    check_folder(netlist.source, folder)
    writer = _BlifWriter(netlist, blocks)
    paths = [folder / f"block_{index}.blif" for index in range(len(blocks))]
    for path, block in zip(paths, blocks):
        with path.open("w", encoding="ascii", newline="\n") as file:
            file.writelines(writer.model(path.stem, block))
    for path in set(_block_files(folder)) - set(paths):
        if _was_written_here(path):
            path.unlink()
    return paths


def check_folder(source: str | os.PathLike[str], folder: str | os.PathLike[str]) -> None:
    """Refuse a folder in which the blocks could take the place of their own netlist's file."""
    if Path(source).exists() and any(path.samefile(source) for path in _block_files(Path(folder))):
        raise InputError(f"{source} is the netlist, and the blocks would replace it; write to another folder")


def _block_files(folder: Path) -> list[Path]:
    named = (path for path in folder.glob("block_*.blif") if re.fullmatch(r"block_\d+", path.stem))
    return [path for path in named if path.is_file()]


def _was_written_here(path: Path) -> bool:
    opening = f".model {path.stem}\n.inputs block_clock".encode()
    with path.open("rb") as file:
        return file.read(len(opening)) == opening


class _BlifWriter:
    def __init__(self, netlist: Netlist, blocks: list[Block]) -> None:
        self.netlist = netlist
        self.is_input = np.zeros(netlist.node_count, np.bool_)
        self.is_input[netlist.input_nodes] = True
        self.is_sent = np.zeros(len(netlist.latch_values), np.bool_)
        for block in blocks:
            self.is_sent[block.reads] = True

        # An output needs a buffer unless its block drives a net of the same name and value.
        buffered = []
        for block in blocks:
            owned = set(netlist.latch_values[block.latches].tolist())
            for output in block.outputs.tolist():
                node = netlist.output_nodes[output]
                driven = netlist.function_of[node] != NO_FUNCTION or node in owned
                same = netlist.output_names[output] == netlist.name(node)
                if netlist.output_inverted[output] or not (driven and same):
                    buffered.append(output)
        wanted = list(map(netlist.name, range(netlist.node_count)))
        for position, node in enumerate(netlist.input_nodes.tolist()):
            wanted[node] = netlist.names.get(node, f"i{position}")
        wanted += [netlist.output_names[output] for output in buffered] + ["block_clock"]
        self.nets = distinct([_UNSAFE.sub("_", name) for name in wanted])
        self.buffers = dict(zip(buffered, self.nets[netlist.node_count :]))
        self.clock = self.nets[-1]
        self.taken = set(self.nets)
        self.spare = 0
        self.rows = [_rows(function) if _fits(function) else None for function in netlist.functions]
        self.pins = [self.nets[node] for node in netlist.fanins.tolist()]

    def model(self, name: str, block: Block) -> Iterator[str]:
        netlist, nets = self.netlist, self.nets
        inputs = [*block.nodes[self.is_input[block.nodes]], *netlist.latch_values[block.reads]]
        outputs = [self.buffers.get(output) or nets[netlist.output_nodes[output]] for output in block.outputs]
        outputs += [nets[node] for node in netlist.latch_values[block.latches[self.is_sent[block.latches]]]]
        yield f".model {name}\n"
        yield _listing(".inputs", [self.clock, *(nets[node] for node in inputs)])
        yield _listing(".outputs", list(dict.fromkeys(outputs)))
        for latch in block.latches:
            state = nets[netlist.latch_inputs[latch]]
            if netlist.latch_inverted[latch]:
                state, complement = self._new_net(), state
                yield f".names {complement} {state}\n0 1\n"
            value = nets[netlist.latch_values[latch]]
            yield f".latch {state} {value} re {self.clock} {netlist.latch_initial[latch]}\n"
        for output in block.outputs:
            if output in self.buffers:
                row = "0 1" if netlist.output_inverted[output] else "1 1"
                yield f".names {nets[netlist.output_nodes[output]]} {self.buffers[output]}\n{row}\n"
        gates = block.nodes[netlist.function_of[block.nodes] != NO_FUNCTION]
        columns = (
            gates,
            netlist.function_of[gates],
            netlist.fanin_start[gates],
            netlist.fanin_start[gates + 1],
        )
        for gate, function, first, end in zip(*(column.tolist() for column in columns)):
            if (rows := self.rows[function]) is None:
                yield from self._wide(netlist.functions[function], self.pins[first:end], nets[gate])
            else:
                yield _table(self.pins[first:end], nets[gate], rows)
        yield ".end\n"

    def _wide(self, function: Function, fanins: list[str], net: str) -> Iterator[str]:
        """Write a gate as trees of narrow ones."""
        if function.parity:
            fanins = list(fanins)
            while len(fanins) > _MAX_PARITY_INPUTS:
                groups, fanins = _groups(fanins, _MAX_PARITY_INPUTS), []
                for group in groups:
                    fanins.append(self._new_net())
                    yield _table(group, fanins[-1], _rows(Function(len(group), parity=True)))
            yield _table(fanins, net, _rows(function._replace(width=len(fanins))))
            return
        terms = [self._new_net() for _ in function.cubes]
        for term, cube in zip(terms, function.cubes):
            yield from self._all([pair for pair in zip(fanins, cube) if pair[1] != "-"], term, False)
        yield from self._all([(term, "0") for term in terms], net, not function.inverted)

    def _all(self, literals: list[tuple[str, str]], net: str, inverted: bool) -> Iterator[str]:
        while len(literals) > _MAX_TABLE_INPUTS:
            groups, literals = _groups(literals, _MAX_TABLE_INPUTS), []
            for group in groups:
                literals.append((self._new_net(), "1"))
                yield from self._all(group, literals[-1][0], False)
        function = Function(len(literals), ("".join(value for _, value in literals),), inverted)
        yield _table([fanin for fanin, _ in literals], net, _rows(function))

    def _new_net(self) -> str:
        self.spare += 1
        while f"t{self.spare}" in self.taken:
            self.spare += 1
        return f"t{self.spare}"


def _fits(function: Function) -> bool:
    return function.width <= (_MAX_PARITY_INPUTS if function.parity else _MAX_TABLE_INPUTS)


def _rows(function: Function) -> str:
    width, cubes, inverted, parity = function
    if parity:
        cubes = tuple(f"{row:0{width}b}" for row in range(1 << width) if row.bit_count() % 2)
    if width == 0:
        return "1\n" if bool(cubes) != inverted else ""
    if not cubes:
        cubes, inverted = ("-" * width,), not inverted
    return "".join(f"{cube} {0 if inverted else 1}\n" for cube in cubes)


def _table(fanins: list[str], net: str, rows: str) -> str:
    return f".names {' '.join([*fanins, net])}\n{rows}"


def _listing(keyword: str, nets: list[str]) -> str:
    return "".join(f"{keyword} {' '.join(group)}\n" for group in _groups(nets, 8))


def _groups(items: Sequence, size: int) -> list[list]:
    return [list(items[first : first + size]) for first in range(0, len(items), size)]
