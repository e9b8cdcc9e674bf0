"""Preprocess and parse Verilog with slang, and pick the modules that the design uses."""

from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import pyslang
from pyslang.ast import Compilation, CompilationFlags, CompilationOptions
from pyslang.parsing import LexerOptions, ParserOptions, PreprocessorOptions, TokenKind
from pyslang.syntax import CommentHandler, SyntaxKind, SyntaxTree

from skerry.circuits.readers.source import Source, some
from skerry.circuits.readers.verilog.options import VerilogOptions
from skerry.circuits.readers.verilog.syntax import found, has_tri_states
from skerry.errors import InputError

_DEFINITIONS = (SyntaxKind.ModuleDeclaration, SyntaxKind.InterfaceDeclaration, SyntaxKind.UdpDeclaration)
_PRAGMA_WORDS = ("pragma", "synopsys", "synthesis", "xilinx")
# slang does not copy these words, so they must outlive it.
_SKIPPED_REGIONS = {"translate_off": "translate_on", "synthesis_off": "synthesis_on"}
_PREPROCESSOR_FAULTS = ("include", "macro", "directive")
MOST_STEPS = 2**22  # of a loop, or of a generate loop
MOST_CONSTANT_STEPS = 10**8
# These are what Yosys's front end allows with `--compat vcs`.
_LENIENCIES = """AllowHierarchicalConst AllowUseBeforeDeclare RelaxEnumConversions RelaxStringConversions
    AllowRecursiveImplicitCall AllowBareValParamAssignment AllowSelfDeterminedStreamConcat
    AllowMergingAnsiPorts AllowArrayConcatAssignPattern AllowTopLevelIfacePorts AllowUnnamedGenerate"""


class FrontEndError(InputError):
    """slang cannot read the text, though it might with other macros."""


class Dialect(NamedTuple):
    """Whose reading of the text: the macros that a tool defines, and whether it obeys translate_off."""

    macros: tuple[str, ...] = ()
    is_synthesis: bool = False


class _SyntaxFault(NamedTuple):
    file: int
    line: int
    message: str


class ParsedDesign:
    def __init__(
        self, options: VerilogOptions, dialect: Dialect, consulted: set[Path], cells: Collection[str] = ()
    ) -> None:
        """Add to `consulted` each path whose content, or absence, has a bearing on the result.

        `cells` are the names in the cell libraries. Those take the place of any modules of the same names.
        """
        self.cells, self._cell_models = cells, ""
        self.options, self.dialect, self.consulted = options, dialect, consulted
        self.files = list({file.resolve(): file for file in (*options.files, *options.libraries)}.values())
        self.plain_files: set[Path] = set()  # files in which SystemVerilog's keywords are names
        self._parse_all()
        self.top = options.top or self._only_root()
        while more := [
            file for name in self.used() - {*self.modules, *self.cells} if (file := self._library(name))
        ]:
            self.files += sorted(more)
            self._parse_all()
        if self.top not in self.modules:
            raise InputError(
                f"{options.name}: there is no module {self.top!r}; {_listed(list(self.modules))}"
            )
        self._check_parameters()

    def add_cell_models(self, text: str) -> None:
        self._cell_models = text
        self._parse_all()

    def place(self, location: Any) -> tuple[str, int]:
        location = self.manager.getFullyExpandedLoc(location)
        name = self.manager.getFileName(location)
        return self._given_names.get(self.manager.getFullPath(location.buffer), name), (
            self.manager.getLineNumber(location)
        )

    @cached_property
    def compilation(self) -> Any:
        """The design as slang elaborates it, which it does only as far as it is asked."""
        settings = CompilationOptions()
        settings.languageVersion = pyslang.LanguageVersion.v1800_2023
        if "." not in self.top:  # slang would take it for a library and a module.
            settings.topModules = {self.top}
        settings.paramOverrides = [f"{name}={value}" for name, value in self.options.parameters.items()]
        settings.maxGenerateSteps, settings.maxConstexprSteps = MOST_STEPS, MOST_CONSTANT_STEPS
        settings.defaultTimeScale = pyslang.TimeScale.fromString("1ns/1ps")
        for name in _LENIENCIES.split():
            settings.flags |= CompilationFlags[name]
        compilation = Compilation(pyslang.Bag([settings]))
        compilation.addSyntaxTree(self.tree)
        return compilation

    def top_instance(self) -> Any:
        for instance in self.compilation.getRoot().topInstances:
            if instance.name == self.top:
                return instance
        raise FrontEndError(self.first_error())

    def first_error(self) -> str:
        """Return the place and cause of the first fault that slang finds as it elaborates the design."""
        for diagnostic in self.compilation.getAllDiagnostics():
            if diagnostic.isError():
                cause = pyslang.DiagnosticEngine(self.manager).formatMessage(diagnostic)
                name, line = self.place(diagnostic.location)
                return f"{name}, line {line}: {cause}" if line else f"{self.options.name}: {cause}"
        return f"{self.options.name}: slang cannot elaborate the design"

    @cached_property
    def has_tri_states(self) -> bool:
        return any(is_needed and has_tri_states(member) for member, is_needed in self.members())

    def members(self) -> Iterator[tuple[Any, bool]]:
        """Each item at the top level, and whether the design needs it."""
        used = self.used()
        for member in self.tree.root.members:
            is_needed = member.kind not in _DEFINITIONS or (
                _name(member) in used and self.modules[_name(member)] is member
            )
            yield member, is_needed

    def port_order(self) -> list[str]:
        """The names in the top module's list of ports."""
        ports = self.modules[self.top].header.ports
        return [token.valueText for token in found(ports, TokenKind.Identifier)] if ports else []

    def _parse_all(self) -> None:
        """Many .v files use SystemVerilog, but in others its keywords, such as `bit`, are names."""
        faults = []
        while fault := self._parse():
            faults.append(fault)
            file = self.files[min(fault.file, len(self.files) - 1)]
            if file in self.plain_files or ".sv" in map(str.lower, file.suffixes):
                raise FrontEndError(max(faults, key=lambda fault: fault[:2]).message)
            self.plain_files.add(file)
        self.modules = {_name(item): item for item in self.tree.root.members if item.kind in _DEFINITIONS}
        self._children = {name: _instantiated(module) for name, module in self.modules.items()}

    def _parse(self) -> _SyntaxFault | None:
        self.manager = manager = pyslang.SourceManager()
        self.consulted.update(self.files)
        self._given_names = {file.absolute(): str(file) for file in self.files}
        buffers = []
        for file in self.files:
            text = Source.load(file).text()
            if file in self.plain_files:
                text = f'`begin_keywords "1364-2005" {text}\n`end_keywords\n'
            buffers.append(manager.assignText(str(file.absolute()), text))
        if self._cell_models:
            buffers.append(manager.assignText("the cell library", self._cell_models))
        self._roots = [buffer.id for buffer in buffers]
        self.tree: Any = SyntaxTree.fromBuffers(buffers, manager, self._settings())
        for include in self.tree.getIncludeDirectives():
            beside = manager.getFullPath(
                manager.getFullyExpandedLoc(include.syntax.directive.location).buffer
            )
            folders = (beside.parent, *self.options.include, Path())
            self.consulted.update(folder / include.path for folder in folders)
        for diagnostic in self.tree.diagnostics:
            if diagnostic.code == pyslang.Diags.ProtectedEnvelope:
                raise InputError(
                    "{}, line {}: this text is encrypted".format(*self.place(diagnostic.location))
                )
            if diagnostic.isError():
                cause = pyslang.DiagnosticEngine(manager).formatMessage(diagnostic)
                if diagnostic.code == pyslang.Diags.CouldNotOpenIncludeFile:
                    cause = f"cannot include {cause}; give its folder with -I"
                elif not any(word in cause for word in _PREPROCESSOR_FAULTS):
                    cause = f"syntax error: {cause}"
                name, line = self.place(diagnostic.location)
                return _SyntaxFault(self._file_of(diagnostic.location), line, f"{name}, line {line}: {cause}")
        return None

    def _file_of(self, location: Any) -> int:
        """The index of the file that holds or includes a location."""
        buffer = self.manager.getFullyExpandedLoc(location).buffer
        while buffer and buffer not in self._roots:
            buffer = self.manager.getFullyExpandedLoc(self.manager.getIncludedFrom(buffer)).buffer
        return self._roots.index(buffer) if buffer else 0

    def _settings(self) -> Any:
        lexer, preprocessor, parser = LexerOptions(), PreprocessorOptions(), ParserOptions()
        for settings in (lexer, preprocessor, parser):
            settings.languageVersion = pyslang.LanguageVersion.v1800_2023
        macros = dict.fromkeys(self.dialect.macros, "1") | self.options.define
        preprocessor.predefines = [f"{name}={value}" for name, value in macros.items()]
        preprocessor.additionalIncludePaths = [*self.options.include, Path.cwd()]
        if self.dialect.is_synthesis:
            skip = CommentHandler.Kind.TranslateOff
            regions = {start: CommentHandler(skip, end) for start, end in _SKIPPED_REGIONS.items()}
            lexer.commentHandlers = dict.fromkeys(_PRAGMA_WORDS, regions)
        return pyslang.Bag([lexer, preprocessor, parser])

    def _only_root(self) -> str:
        used = {
            child for name, children in self._children.items() for child in children - {name}
        } | self._bound()
        given = {file.resolve() for file in self.options.files}
        roots = [
            name
            for name, module in self.modules.items()
            if module.kind == SyntaxKind.ModuleDeclaration
            and name not in used
            and name not in self.cells
            and self.files[self._file_of(module.header.name.location)].resolve() in given
        ]
        if len(roots) != 1:
            listed = _listed(roots or list(self.modules))
            raise InputError(f"{self.options.name}: name the top module with --top; {listed}")
        return roots[0]

    def _bound(self) -> set[str]:
        binds = (item for item in self.tree.root.members if item.kind == SyntaxKind.BindDirective)
        return {name for bind in binds for name in _instantiated(bind)}

    def used(self) -> set[str]:
        interfaces = (
            name for name, item in self.modules.items() if item.kind == SyntaxKind.InterfaceDeclaration
        )
        used, waiting = set(), [self.top, *self._bound(), *interfaces]
        while waiting:
            if (name := waiting.pop()) not in used:
                used.add(name)
                waiting += () if name in self.cells else self._children.get(name, ())
        return used

    def _library(self, module: str) -> Path | None:
        for folder in self.options.library_folders:
            for extension in self.options.extensions:
                self.consulted.add(file := folder / f"{module}{extension}")
                if file.is_file() and file.resolve() not in map(Path.resolve, self.files):
                    return file
        return None

    def _check_parameters(self) -> None:
        if not self.options.parameters:
            return
        declarations = found(self.modules[self.top], SyntaxKind.ParameterDeclaration)
        settable = (item for item in declarations if item.keyword.valueText != "localparam")
        names = [item.name.valueText for each in settable for item in found(each, SyntaxKind.Declarator)]
        if unknown := [name for name in self.options.parameters if name not in names]:
            raise InputError(
                f"{self.options.name}: module {self.top} has no parameter {unknown[0]}; "
                f"it has {some(names) or 'none'}"
            )


def _name(definition: Any) -> str:
    return (definition if definition.kind == SyntaxKind.UdpDeclaration else definition.header).name.valueText


def _instantiated(node: Any) -> set[str]:
    kinds = (SyntaxKind.HierarchyInstantiation, SyntaxKind.PrimitiveInstantiation)
    return {instance.type.valueText for instance in found(node, *kinds)}


def _listed(names: list[str]) -> str:
    if not names:
        return "no module is defined"
    return f"there are {', '.join(sorted(names)[:12])}{' and more' if len(names) > 12 else ''}"
