"""What counts as a definition, a call and an import in each language, as tree-sitter patterns.

`@whole` is the definition and `@name` its name. A `@scope` only lends its name to what it holds,
and an `@owner` is the type of a method that stands outside it. `@callee` is the name that is
called, and `@module` what is imported.
"""

from typing import NamedTuple


class Grammar(NamedTuple):
    """A tree-sitter language, and the patterns that find things in it."""

    language: str  # as `sayso.syntax` names it
    definitions: str
    calls: str
    imports: str


def _named(kinds: str) -> str:
    return "".join(f"({kind} name: (_) @name) @whole" for kind in kinds.split())


_FUNCTION = "[(arrow_function) (function_expression)]"
_SCRIPT = f"""
{_named("function_declaration generator_function_declaration class_declaration method_definition")}
(program (_ (variable_declarator name: (identifier) @name) @whole))
(export_statement (_ (variable_declarator name: (identifier) @name) @whole))
(pair key: (property_identifier) @name value: {_FUNCTION}) @whole
(assignment_expression left: (member_expression property: (_) @name) right: {_FUNCTION}) @whole
(arguments (function_expression name: (_) @name) @whole)
"""
_SCRIPT_CALLEE = "[(identifier) @callee (member_expression property: (_) @callee)]"
_SCRIPT_CALLS = f"""
(call_expression function: {_SCRIPT_CALLEE}) (new_expression constructor: {_SCRIPT_CALLEE})
"""
_JSX_CALLS = f"""
{_SCRIPT_CALLS}
(jsx_opening_element name: {_SCRIPT_CALLEE}) (jsx_self_closing_element name: {_SCRIPT_CALLEE})
"""
_SCRIPT_IMPORTS = """
(import_statement source: (string (_) @module)) @statement
(export_statement source: (string (_) @module)) @statement
(call_expression function: [(import) (identifier)] @loader arguments: (_ . (string (_) @module)))
"""
_TYPES = f"""
{_named("abstract_class_declaration interface_declaration type_alias_declaration")}
{_named("enum_declaration internal_module function_signature")}
{_named("method_signature abstract_method_signature")}
(public_field_definition name: (_) @name value: {_FUNCTION}) @whole
"""
JAVASCRIPT = Grammar(
    "javascript",
    f"{_SCRIPT} (field_definition property: (_) @name value: {_FUNCTION}) @whole",
    _JSX_CALLS,
    _SCRIPT_IMPORTS,
)
TYPESCRIPT = Grammar("typescript", _SCRIPT + _TYPES, _SCRIPT_CALLS, _SCRIPT_IMPORTS)
TSX = Grammar("tsx", _SCRIPT + _TYPES, _JSX_CALLS, _SCRIPT_IMPORTS)
GO = Grammar(
    "go",
    f"""
    {_named("function_declaration type_spec type_alias")}
    (method_declaration receiver: (_ (_ type: (_) @owner)) name: (_) @name) @whole
    (source_file (_ [(const_spec name: (identifier) @name) (var_spec name: (_) @name)] @whole))
    (source_file (_ (var_spec_list (var_spec name: (_) @name) @whole)))
    """,
    """
    (call_expression function: [(identifier) @callee (selector_expression field: (_) @callee)])
    (composite_literal type: [(type_identifier) @callee (qualified_type name: (_) @callee)])
    """,
    "(import_spec path: (_) @module)",
)
_RUST_CALLEE = """
[(identifier) @callee (field_expression field: (_) @callee) (scoped_identifier name: (_) @callee)]
"""
RUST = Grammar(
    "rust",
    f"""
    {_named("function_item function_signature_item struct_item enum_item union_item trait_item")}
    {_named("type_item const_item static_item macro_definition")}
    (mod_item name: (_) @name body: (_)) @whole
    (impl_item type: (_) @scope) @whole
    """,
    f"""
    (call_expression function: {_RUST_CALLEE}) (generic_function function: {_RUST_CALLEE})
    (macro_invocation macro: {_RUST_CALLEE}) (token_tree (identifier) @callee . (token_tree))
    (struct_expression name: (type_identifier) @callee)
    """,
    "(use_declaration argument: (_) @module) (mod_item name: (_) @module !body)",
)
JAVA = Grammar(
    "java",
    f"""
    {_named("class_declaration interface_declaration enum_declaration record_declaration")}
    {_named("annotation_type_declaration method_declaration")}
    (field_declaration (modifiers "static") declarator: (_) @name) @whole
    """,
    """
    (method_invocation name: (_) @callee) (method_reference (identifier) @callee .)
    (object_creation_expression
        type: [(type_identifier) @callee (generic_type . (type_identifier) @callee)])
    """,
    "(import_declaration (scoped_identifier) @module)",
)
C = Grammar(
    "c",
    f"""
    {_named("preproc_def preproc_function_def")}
    (function_definition declarator: (_) @name) @whole
    (type_definition declarator: (_) @name) @whole
    (struct_specifier name: (_) @name body: (_)) @whole
    (union_specifier name: (_) @name body: (_)) @whole
    (enum_specifier name: (_) @name body: (_)) @whole
    """,
    "(call_expression function: [(identifier) @callee (field_expression field: (_) @callee)])",
    "(preproc_include path: (_) @module)",
)

GRAMMARS = {each.language: each for each in (JAVASCRIPT, TYPESCRIPT, TSX, GO, RUST, JAVA, C)}
