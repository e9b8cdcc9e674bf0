"""Digests that tell one problem from another, and are the same in every process."""

import argparse
import ast
import contextlib
import dataclasses
import datetime
import dis
import enum
import functools
import hashlib
import importlib.util
import numbers
import os
import site
import sys
import sysconfig
import types
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from skerry.compiled import Struct
from skerry.engine.coding import Space
from skerry.spaces.box import Box

_DEEPEST = 12
_FEW_KEYS = 32
_LARGEST_FILE = 2**26  # bytes; a larger one is known by its size
_MODEL_PACKAGES = ("scipy", "sklearn")  # their objects hold parameters, and nothing about this process
_SKERRY = str(Path(__file__).parents[1]) + os.sep
_LIBRARIES = (
    sysconfig.get_path("stdlib"),
    *site.getsitepackages(),
    site.getusersitepackages(),
    "<frozen",
    _SKERRY,
)
_NAMESPACES = (types.ModuleType, types.SimpleNamespace, argparse.Namespace)
_VALUES = (PurePath, numbers.Number, datetime.date, datetime.timedelta, enum.Enum)  # `str` says all of them
_PLAIN = (type(None), bool, int, float, complex, str, bytes, range)


def digest(value: Any) -> str:
    return hashlib.sha256(repr(_essence(value, {})).encode()).hexdigest()[:32]


def fingerprint(subjects: Mapping[str, Any]) -> dict[str, str]:
    """A digest for each part of some objects: their code, and each value that they hold or refer to.

    A subject that is a path stands for the file's content.
    """
    seen: dict[int, str] = {}
    return {
        label: digest(part)
        for name, value in subjects.items()
        for label, part in _parts(name, _content(value) if isinstance(value, Path) else value, seen, 0)
    }


def _content(path: Path) -> str | int | None:
    try:
        size = path.stat().st_size
        return size if size > _LARGEST_FILE else hashlib.sha256(path.read_bytes()).hexdigest()
    except OSError:
        return None


def _parts(name: str, value: Any, seen: dict[int, str], depth: int) -> Iterator[tuple[str, Any]]:
    if id(value) in seen:
        yield name, seen[id(value)]
    elif (members := _members(value)) is None:
        yield name, value
    else:
        yield name, _kind(value)
        if not isinstance(value, tuple):
            seen[id(value)] = name
        for label, member in members.items() if depth < _DEEPEST else ():
            yield from _parts(f"{name} > {label}", member, seen, depth + 1)


def _kind(value: Any) -> str:
    value = getattr(value, "py_func", value) if callable(value) else value
    named = isinstance(
        value, type | types.FunctionType | types.BuiltinFunctionType | types.ModuleType | np.ufunc
    )
    return value.__name__ if named else type(value).__name__


def _members(value: Any) -> dict[str, Any] | None:
    """What a function or an object is made of, or None for data."""
    value = getattr(value, "py_func", value) if callable(value) else value
    if isinstance(value, types.FunctionType):
        return _function_members(value)
    if isinstance(value, types.MethodType):
        return {"self": value.__self__, "method": value.__func__}
    if isinstance(value, functools.partial):
        return {"function": value.func, "args": value.args, **value.keywords}
    if isinstance(value, tuple) and len(value) < 100:
        return {"length": len(value), **{f"item {index}": item for index, item in enumerate(value)}}
    if isinstance(value, staticmethod | classmethod | property):
        return {"function": value.fget if isinstance(value, property) else value.__func__}
    if isinstance(value, dict) and 0 < len(value) <= _FEW_KEYS and all(type(key) is str for key in value):
        # Apart, so that a count of calls under one key does not hide the data under another.
        return {"keys": list(value), **{repr(key): item for key, item in value.items()}}
    if isinstance(value, (Space, Struct, Mapping, list, set, *_VALUES)) or hasattr(type(value), "__array__"):
        return None
    if isinstance(value, type):
        return _class_members(value)
    if isinstance(value, types.ModuleType):
        return {}
    if dataclasses.is_dataclass(value):
        fields = {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
        return {**fields, **_class_members(type(value))}
    slots = [name for base in type(value).__mro__ for name in vars(base).get("__slots__", ())]
    if not isinstance(attributes := getattr(value, "__dict__", {} if slots else None), dict):
        return None
    attributes = attributes | {name: getattr(value, name, None) for name in slots if name[:2] != "__"}
    home = _home(type(value))
    if isinstance(value, _NAMESPACES) or home.startswith(_SKERRY) or not home.startswith(_LIBRARIES):
        return attributes | _class_members(type(value))
    if _package(value) in _MODEL_PACKAGES:
        return {name: item for name, item in attributes.items() if name != "__doc__"}
    # A library's object counts by its arrays, as a fitted model does. The rest may be a logger's state.
    return {
        name: item
        for name, item in attributes.items()
        if isinstance(item, np.ndarray) or _is_own(item) or _package(item) == _package(value)
    }


def _package(value: Any) -> str:
    return type(value).__module__.partition(".")[0]


def _home(kind: type) -> str:
    """The file that defines a class. It is empty for a notebook's."""
    module = sys.modules.get(kind.__module__)
    return (
        "<frozen>" if kind.__module__ in sys.builtin_module_names else getattr(module, "__file__", None) or ""
    )


def _is_own(function: Any) -> bool:
    """Whether the user wrote it. A library's code may be upgraded between two parts of a run."""
    return isinstance(function, types.FunctionType) and not function.__code__.co_filename.startswith(
        _LIBRARIES
    )


def _is_library(namespace: Any) -> bool:
    if not isinstance(namespace, types.ModuleType):
        return False
    folders = vars(namespace).get("__path__", ())  # A package without __init__.py has no file.
    return (vars(namespace).get("__file__") or next(iter(folders), "<frozen>")).startswith(_LIBRARIES)


def _class_members(kind: type) -> dict[str, Any]:
    """The methods and constants that the user wrote."""
    return {
        f"class {name}": item
        for base in kind.__mro__[::-1]
        if not _home(base).startswith(_LIBRARIES)
        for name, item in vars(base).items()
        if _is_own(item) or not name.startswith("__")
    }


def _function_members(function: types.FunctionType) -> dict[str, Any]:
    code, cells = function.__code__, {}
    for name, cell in zip(code.co_freevars, function.__closure__ or ()):
        with contextlib.suppress(ValueError):  # It has no value yet.
            cells[name] = cell.cell_contents
    if not _is_own(function):
        return cells
    instructions = list(_instructions(code))
    members: dict[str, Any] = {}
    scopes = {"LOAD_GLOBAL": function.__globals__, "LOAD_DEREF": cells}
    # Code differs between versions of Python, and parts that only one side has are not compared.
    code_label = f"code for {sys.implementation.cache_tag}"
    for place, (operation, name) in enumerate(instructions):
        if operation == "IMPORT_NAME":
            members[f"{name} > {code_label}"] = _module_code(name)
        elif operation in scopes and name in scopes[operation]:
            value = scopes[operation][name]
            # Of a module or of parsed arguments, only the attribute that is used counts.
            while isinstance(value, _NAMESPACES) and not _is_library(value):
                next_operation, attribute = instructions[place := place + 1]
                if next_operation not in ("LOAD_ATTR", "LOAD_METHOD"):
                    break
                name, value = f"{name}.{attribute}", vars(value).get(attribute)
            if not _is_library(value):
                members[name] = value
    members[code_label] = repr(_essence(instructions, {}))
    members["defaults"] = (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())
    return members


def _module_code(name: str) -> str | None:
    """For a module of the user's that a function imports when it is called."""
    with contextlib.suppress(ImportError, ValueError, OSError, SyntaxError):
        for module in (name.partition(".")[0], name):  # Finding a library's submodule would import it.
            spec = importlib.util.find_spec(module)
            if spec is None or (spec.origin or "").startswith(_LIBRARIES):
                return None
        if spec and spec.origin:
            return ast.dump(ast.parse(Path(spec.origin).read_bytes()))
    return None


def _instructions(code: types.CodeType) -> Iterator[tuple[str, Any]]:
    """Without line numbers, so that a comment or a moved function changes nothing."""
    for instruction in dis.get_instructions(code):
        if isinstance(instruction.argval, types.CodeType):
            yield from _instructions(instruction.argval)
        else:
            yield instruction.opname, instruction.argval


def _essence(value: Any, seen: dict[int, Any], depth: int = 0) -> Any:
    """Plain data whose repr holds no address. An object is gone through once, however many refer to it."""
    if type(value) in _PLAIN:
        return value
    if id(value) in seen or depth > _DEEPEST or isinstance(value, Struct):
        return _kind(value)
    inner = functools.partial(_essence, seen=seen, depth=depth + 1)
    if isinstance(value, Space):
        variables = getattr(value, "variables", None) if isinstance(value, Box) else None
        return inner(variables) if variables else repr(value)
    if isinstance(value, _VALUES):
        return str(value)
    if isinstance(value, list | tuple):
        return [inner(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(repr(inner(item)) for item in value)
    if isinstance(value, Mapping):
        return [] if value is os.environ else [(inner(key), inner(item)) for key, item in value.items()]
    if hasattr(type(value), "__array__"):
        with contextlib.suppress(Exception):
            array = np.asarray(value)
            if array.dtype.hasobject:
                return inner(array.tolist())
            return array.dtype.str, array.shape, hashlib.sha256(array.tobytes()).hexdigest()
    if dataclasses.is_dataclass(value) and _home(type(value)).startswith(_SKERRY):
        # Leaving out defaults lets a later release add a setting.
        settings = {
            field.name: (inner(getattr(value, field.name)), field) for field in dataclasses.fields(value)
        }
        changed = {name: item for name, (item, field) in settings.items() if item != inner(field.default)}
        return _kind(value), changed
    seen[id(value)] = value
    return _kind(value), inner(_members(value))
