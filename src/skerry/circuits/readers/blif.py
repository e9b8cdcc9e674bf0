"""The Berkeley Logic Interchange Format: a file's text becomes its models."""

from collections.abc import Iterator

from skerry.circuits.netlist import UNKNOWN, Function, Netlist
from skerry.circuits.readers.hierarchy import Instance, Latch, Model, flatten
from skerry.circuits.readers.source import Source, quoted

_LATCH_TYPES = ("re", "fe", "ah", "al", "as")
_INITIAL = {"0": 0, "1": 1, "2": UNKNOWN, "3": UNKNOWN}
_BUFFER = Function(1, ("1",))
# Timing and annotations, which change no logic.
_IGNORED = {
    *(".area", ".delay", ".wire", ".wire_load_slope", ".cycle", ".clock_event", ".latch_order"),
    *(".input_arrival", ".output_required", ".input_drive", ".output_load", ".max_input_load"),
    *(".attr", ".attrib", ".param", ".cname", ".and_gate_delay"),
}


def read_blif(source: Source, top: str | None) -> Netlist:
    source.check_size(source.data.count(b"\n.names"))  # long before parsing would tell
    models = _Parser(source).models()
    if not models:
        raise source.error("the file holds no model")
    if top is not None and top not in models:
        raise source.error(f"there is no model {quoted(top)}; there are {quoted(', '.join(models))}")
    return flatten(source, models, next(iter(models)) if top is None else top)


def _statements(source: Source) -> Iterator[tuple[int, list[str], list[str]]]:
    """Each command's line and words, and the rows below it that are no commands."""
    command_line, first = 0, 0
    command: list[str] = []
    rows: list[str] = []
    continued: list[str] = []
    for number, line in enumerate([*source.lines(), ""], 1):
        line = line.partition("#")[0].strip()
        if not continued:
            first = number
        if line.endswith("\\"):
            continued.append(line[:-1])
            continue
        if continued:
            line, continued = " ".join([*continued, line]).strip(), []
        if line.startswith("."):
            if command:
                yield command_line, command, rows
            command_line, command, rows = first, line.split(), []
        elif line and not command:
            raise source.error(f"expected .model, not {quoted(line)}", first)
        elif line:
            rows.append(line)
    if command:
        yield command_line, command, rows


class _Parser:
    def __init__(self, source: Source) -> None:
        self.source = source
        self._covers: dict[tuple[int, tuple[str, ...]], Function] = {}

    def models(self) -> dict[str, Model]:
        models: dict[str, Model] = {}
        model, skipping, line = None, False, 0
        for line, (keyword, *words), rows in _statements(self.source):
            keyword = keyword.lower()
            if rows and keyword != ".names":
                raise self.source.error(f"{quoted(rows[0])} follows {keyword}, but is no command", line)
            if keyword == ".model" or not models:
                name = words[0] if keyword == ".model" and words else "top"
                if name in models:
                    raise self.source.error(f"model {name} is already on line {models[name].line}", line)
                model = models[name] = Model(name, line)
                skipping = False
            if model is None:
                raise self.source.error(f"expected .model after .end, not {quoted(keyword)}", line)
            if keyword == ".end":
                model = None
            elif keyword == ".exdc":  # what follows are don't-cares, not logic
                skipping = True
            elif keyword != ".model" and not skipping:
                self._add(model, keyword, words, rows, line)
        if model is not None:
            raise self.source.error(
                f"model {model.name} has no .end, so the file may be truncated; if it is whole, add .end",
                line,
            )
        return models

    def _add(self, model: Model, keyword: str, words: list[str], rows: list[str], line: int) -> None:
        model.characters += sum(map(len, words))
        if keyword == ".names" and words:
            model.gates.append((words[-1], self._cover(words, rows, line), words[:-1], line))
        elif keyword == ".latch":
            model.latches.append(self._latch(words, line))
        elif keyword in (".inputs", ".input"):
            model.inputs += [(net, line) for net in words]
        elif keyword in (".outputs", ".output"):
            model.outputs += [(net, line) for net in words]
        elif keyword == ".clock":
            model.clocks += [(net, line) for net in words]
        elif keyword == ".subckt" and words:
            model.instances.append(self._instance(words, line))
        elif keyword == ".blackbox":
            model.is_black_box = True
        elif keyword in (".conn", ".barbuf") and len(words) == 2:
            model.gates.append((words[1], _BUFFER, words[:1], line))
        elif keyword in (".gate", ".mlatch"):
            raise self.source.error(
                f"{keyword} needs a cell library; write the logic as .names instead", line
            )
        elif keyword not in _IGNORED and not keyword.startswith(".default_"):
            raise self.source.error(f"cannot read {quoted(' '.join([keyword, *words]))}", line)

    def _cover(self, nets: list[str], rows: list[str], line: int) -> Function:
        width = len(nets) - 1
        key = (width, tuple(rows))
        if key not in self._covers:
            packed = ["".join(row.split()) for row in rows]
            for row, cube in zip(rows, packed):
                if len(cube) != width + 1 or cube.strip("01-") or cube[-1] == "-":
                    raise self.source.error(
                        f"a row for net {nets[-1]} needs {width} of 0, 1 or - and then 0 or 1, "
                        f"not {quoted(row)}",
                        line,
                    )
            values = {cube[-1] for cube in packed}
            if len(values) > 1:
                raise self.source.error(f"the rows for net {nets[-1]} must all end in 1, or all in 0", line)
            self._covers[key] = Function(width, tuple(cube[:-1] for cube in packed), values == {"0"})
        return self._covers[key]

    def _latch(self, words: list[str], line: int) -> Latch:
        initial = words[-1] if len(words) in (3, 5) else "3"
        kind, clock = (words[2].lower(), words[3]) if len(words) >= 4 else ("re", "NIL")
        if not 2 <= len(words) <= 5 or initial not in _INITIAL or kind not in _LATCH_TYPES:
            raise self.source.error(
                f"expected .latch INPUT OUTPUT [TYPE CLOCK] [0 to 3], not {quoted(' '.join(words))}", line
            )
        return Latch(words[1], words[0], _INITIAL[initial], kind, clock, line)

    def _instance(self, words: list[str], line: int) -> Instance:
        nets: dict[str, str] = {}
        for word in words[1:]:
            port, equals, net = word.partition("=")
            if not port or not equals or port in nets:
                raise self.source.error(f"expected PORT=NET, once for each port, not {quoted(word)}", line)
            nets[port] = net
        return Instance(words[0], {port: net for port, net in nets.items() if net}, line)
