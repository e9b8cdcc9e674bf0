"""Digests that tell one problem from another, and are the same in every process."""

import argparse
import contextlib
import dataclasses
import datetime
import dis
import enum
import functools
import hashlib
import itertools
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
    """A digest for each part of some objects: their code, and each value that they hold or refer to."""
    seen: dict[int, str] = {}
    return {
        label: digest(part)
        for name, value in subjects.items()
        for label, part in _parts(name, value, seen, 0)
    }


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
    if isinstance(value, (Space, Struct, Mapping, list, set, *_VALUES)) or hasattr(type(value), "__array__"):
        return None
    if isinstance(value, type):
        return _methods(value)
    if isinstance(value, types.ModuleType):
        return {}
    if dataclasses.is_dataclass(value):
        fields = {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
        return {**fields, **_methods(type(value))}
    slots = [name for base in type(value).__mro__ for name in vars(base).get("__slots__", ())]
    if not isinstance(attributes := getattr(value, "__dict__", {} if slots else None), dict):
        return None
    attributes = attributes | {name: getattr(value, name, None) for name in slots if name[:2] != "__"}
    home = _home(type(value))
    if isinstance(value, _NAMESPACES) or home.startswith(_SKERRY) or not home.startswith(_LIBRARIES):
        return attributes | _methods(type(value))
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
    is_module = isinstance(namespace, types.ModuleType)
    return is_module and (vars(namespace).get("__file__") or "<frozen>").startswith(_LIBRARIES)


def _methods(kind: type) -> dict[str, Any]:
    if _home(kind).startswith(_LIBRARIES):
        return {}
    return {name: item for base in kind.__mro__[::-1] for name, item in vars(base).items() if _is_own(item)}


def _function_members(function: types.FunctionType) -> dict[str, Any]:
    code, members = function.__code__, {}
    for name, cell in zip(code.co_freevars, function.__closure__ or ()):
        with contextlib.suppress(ValueError):  # It has no value yet.
            members[name] = cell.cell_contents
    if not _is_own(function):
        return members
    instructions = list(_instructions(code))
    for (operation, name), (next_operation, following) in itertools.pairwise(instructions):
        if operation == "LOAD_GLOBAL" and name in function.__globals__:
            value = function.__globals__[name]
            if not isinstance(value, _NAMESPACES) or next_operation not in ("LOAD_ATTR", "LOAD_METHOD"):
                members[name] = value
            elif not _is_library(value):
                members[f"{name}.{following}"] = vars(value).get(following)
    # Bytecode differs between versions of Python, and parts that only one side has are not compared.
    members[f"code for {sys.implementation.cache_tag}"] = repr(_essence(instructions, {}))
    members["defaults"] = (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())
    return members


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
