"""A mypy plugin that finds misspelt fields of a `Struct`, where mypy alone sees nothing wrong.

A struct takes its fields as `**values`, and an assignment to a misspelt field would declare a new attribute.
"""

import difflib
import functools

from mypy import nodes
from mypy.errorcodes import ATTR_DEFINED, CALL_ARG
from mypy.plugin import Plugin
from mypy.server.subexpr import get_subexpressions

STRUCT = "skerry.compiled.structs.Struct"
NEAR_MISS = 0.85  # the likeness to a field's name from which a new attribute counts as a misspelling


def fields_of(struct):
    """The annotated names of the class and its bases. An attribute that a method assigns is implicit."""
    return {
        name
        for base in struct.mro
        for name, symbol in base.names.items()
        if isinstance(symbol.node, nodes.Var) and not symbol.implicit
    }


def check_keywords(struct, call, api):
    constructors = (base.names["__init__"].node for base in struct.mro if "__init__" in base.names)
    allowed = fields_of(struct).union(*(getattr(each, "arg_names", ()) for each in constructors))
    for name in call.arg_names:
        if name and name not in allowed:
            api.fail(f'"{struct.name}" has no field "{name}"', call, code=CALL_ARG)


def check_construction(struct, context):
    if context.default_signature.is_kw_arg and isinstance(context.context, nodes.CallExpr):
        check_keywords(struct, context.context, context.api)
    return context.default_signature


def check_methods(context):
    struct = context.cls.info
    for method in context.cls.defs.body:
        decorators = [getattr(each, "callee", each) for each in getattr(method, "original_decorators", ())]
        is_kernel = any(getattr(each, "name", "") in ("kernel", "virtual") for each in decorators)
        for part in get_subexpressions(method):
            match part:
                case nodes.CallExpr(callee=nodes.SuperExpr(name="__init__")):
                    check_keywords(struct, part, context.api)
                case nodes.MemberExpr(expr=nodes.NameExpr(name="self")) if not struct.get(part.name):
                    check_attribute(struct, part, is_kernel, context.api)


def check_attribute(struct, use, is_in_kernel, api):
    """Python may add attributes, but no kernel can use one, and one that is named like a field is a slip."""
    is_public = not use.name.startswith("_")
    if is_in_kernel or (is_public and difflib.get_close_matches(use.name, fields_of(struct), 1, NEAR_MISS)):
        api.fail(f'"{struct.name}" has no field "{use.name}"', use, code=ATTR_DEFINED)


class StructPlugin(Plugin):
    def find_struct(self, fullname):
        found = getattr(self.lookup_fully_qualified(fullname), "node", None)
        return found if isinstance(found, nodes.TypeInfo) and found.has_base(STRUCT) else None

    def get_base_class_hook(self, fullname):
        return check_methods if self.find_struct(fullname) else None

    def get_function_signature_hook(self, fullname):
        struct = self.find_struct(fullname)
        return functools.partial(check_construction, struct) if struct else None


def plugin(version):
    return StructPlugin
