"""Writes api.md, the Python reference, from the signatures and docstrings of the public names."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import griffe

import textkin
from textkin.indexer.search.query import OPTIONS

PAGE = Path(__file__).with_name("api.md")
INTRODUCTION = """# Python reference

`make docs` writes this page from the docstrings. Import each name from `textkin`, and LangChain's two classes
from `textkin.langchain`. The [results and options](#results-and-options) and the
[type aliases](#type-aliases) need no import."""

# A public name stands under the topic of the subpackage that defines it.
TOPICS = {
    "Stores and search": ["indexer", "files", "distributed"],
    "Whole lists": ["lists"],
    "Encoders": ["embeddings"],
    "Evaluating and training": ["evaluation", "training"],
    "Text tools": ["text"],
    "The service and LangChain": ["server", "langchain"],
    "Errors": ["errors"],
}
FIRST = ["Store", "Collection", "Record", "Hit", "load_encoder", "similarity", "compare", "TextkinError"]

# Members that textkin's own modules share, and that a user has no need of.
INTERNAL = {
    "Answers": "threshold_table miss_table",
    "Collection": "__init__ backend reading writing bind write",
    "CollectionCorpus": "doc_freqs",
    "Comparison": "pairs",
    "Evaluation": "ranking_table",
    "Miss": "of",
    "Segmenter": "cut_runs cut_checked",
    "Store": "encoders scratch handle",
    "TextCorpus": "doc_freqs",
    "TextkinError": "__init__ message parts spelt change_options",
}
SOURCE_FIELDS = "path label stated_encoding is_copy stated_format sheet max_bytes"
WIDTH = 100


@cache
def exported() -> list[griffe.Object]:
    package = griffe.load("textkin", search_paths=[PAGE.parents[1]], allow_inspection=False)
    names = [package[name].final_target for name in textkin.__all__]
    return names + [each for each in package["langchain"].members.values() if _is_public_class(each)]


def _is_public_class(member: griffe.Object | griffe.Alias) -> bool:
    return not member.is_alias and member.is_class and not member.name.startswith("_")


def members(owner: griffe.Object) -> list[griffe.Object]:
    """A class's fields, properties and methods. A result also has those that it inherits."""
    if not owner.is_class:
        return []
    listed = dict(owner.members)
    if "dataclass" in owner.labels:
        listed = {name: each.final_target for name, each in owner.inherited_members.items()} | listed
        listed.pop("__init__", None)
    if owner.name == "Source":
        return [listed[name] for name in SOURCE_FIELDS.split()]
    hidden = INTERNAL.get(owner.name, "").split()
    return [
        each
        for name, each in listed.items()
        if name not in hidden and (name == "__init__" or not name.startswith("_"))
    ]


def _named(annotation: str | griffe.Expr | None, scope: griffe.Object) -> Iterator[griffe.Object]:
    """What an annotation names in textkin."""
    if not isinstance(annotation, griffe.Expr):
        return
    for part in annotation.iterate(flat=True):
        # The pattern leaves out type parameters, whose paths have brackets.
        if isinstance(part, griffe.ExprName) and re.fullmatch(r"textkin\.[\w.]+", part.canonical_path):
            found = scope.modules_collection[part.canonical_path]
            yield found.final_target if found.is_alias else found


def _row_types(owner: griffe.Object) -> Iterator[griffe.Object]:
    """`Match`, for a class that derives from `Rows[Match]`."""
    for base in owner.bases if owner.is_class else ():
        if isinstance(base, griffe.ExprSubscript):
            yield from _named(base.slice, owner)


def _mentioned(owner: griffe.Object) -> Iterator[griffe.Object]:
    """The results and options in its signatures, and any type aliases."""
    yield from _row_types(owner)
    for each in [owner, *members(owner)]:
        if each.is_function:
            yield from (found for found in _named(each.returns, each) if not found.is_module)
            for parameter in each.parameters:
                is_options = parameter.kind is griffe.ParameterKind.var_keyword
                for found in _named(parameter.annotation, each):
                    if not found.is_module and (is_options or not found.is_class):
                        yield found
        elif each is not owner:
            yield from _named(each.annotation, each)
        elif not each.is_class:
            yield from (found for found in _named(each.value, each) if not found.is_class)


def supporting(names: list[griffe.Object]) -> list[griffe.Object]:
    seen = list(names)
    for owner in seen:
        for found in _mentioned(owner):
            if found not in seen:
                seen.append(found)
    return sorted(seen[len(names) :], key=lambda each: (each.name, each.path))


def undocumented() -> list[str]:
    """Exported names and public methods without a docstring. LangChain documents its own methods."""
    names = exported()
    methods = [
        each
        for owner in names + supporting(names)
        for each in members(owner)
        if each.is_function and each.name != "__init__" and owner.module.name != "langchain"
    ]
    return [each.path for each in names + methods if not each.docstring]


def _prose(documented: griffe.Object) -> str:
    return documented.docstring.value if documented.docstring else ""


def _default(value: str | griffe.Expr, scope: griffe.Object) -> str:
    """A constant's value says more than its name."""
    if isinstance(value, griffe.ExprName | griffe.ExprAttribute) and value.canonical_path.startswith(
        "textkin."
    ):
        *_, found = _named(value, scope)
        if found.is_attribute:
            return _default(found.value, found)
    if isinstance(value, griffe.ExprCall):
        given = {each.name: each.value for each in value.arguments if isinstance(each, griffe.ExprKeyword)}
        value = given.get("default", value)
    return str(value)


def _signature(name: str, function: griffe.Function) -> str:
    parts, kinds = [], griffe.ParameterKind
    for each in function.parameters:
        if each.kind is kinds.keyword_only and "*" not in parts:
            parts.append("*")
        if each.kind is kinds.var_keyword:
            parts.append(f"**{each.name}: {each.annotation}")
        elif each.name not in ("self", "cls"):
            default = "" if each.default is None else f" = {_default(each.default, function)}"
            parts.append(f"{each.name}: {each.annotation}{default}")
    returns = "" if function.name == "__init__" else f" -> {function.returns}"
    line = f"{name}({', '.join(parts)}){returns}"
    if len(line) > WIDTH:
        line = f"{name}(\n{''.join(f'    {part},\n' for part in parts)}){returns}"
    return f"```py\n{line}\n```"


def _table(header: list[str], rows: list[tuple[str, object, str]]) -> str:
    lines = [[f"`{name}`", f"`{kind}`" if kind else "", " ".join(text.split())] for name, kind, text in rows]
    cells = [header, ["---"] * 3, *lines]
    return "\n".join(f"| {' | '.join(cell.replace('|', r'\|') for cell in row)} |" for row in cells)


def _entry(owner: griffe.Object) -> Iterator[str]:
    yield f"### {owner.name}"
    if owner.is_function:
        yield _signature(owner.name, owner)
    yield _prose(owner)
    listed = members(owner)
    methods = [each for each in listed if each.is_function]
    for each in methods[:1]:
        if each.name == "__init__":
            yield from (_signature(owner.name, methods.pop(0)), _prose(each))
    fields = [(each.name, each.annotation, _prose(each)) for each in listed if each.is_attribute]
    for row_type in _row_types(owner):
        fields[0] = ("rows", f"list[{row_type.name}]", "In the input's order. Iterating gives them too.")
    if fields := [row for row in fields if any(row[1:])]:
        yield _table(["Field", "Type", "Meaning"], fields)
    for each in methods:
        name = f"{owner.name}.{each.name}"
        yield from (f"#### {name}", _signature(name, each), _prose(each))
        if name == "Collection.search":
            kinds = owner.modules_collection["textkin.indexer.search.query.Query"]
            rows = [(f"{key}={one.default}", kinds[key].annotation, one.doc) for key, one in OPTIONS.items()]
            yield _table(["Option", "Type", "Meaning"], rows)


def page() -> str:
    names, blocks = exported(), [INTRODUCTION]
    topics = {package: topic for topic, packages in TOPICS.items() for package in packages}
    ordered = sorted(names, key=lambda each: [*FIRST, each.name].index(each.name))
    for topic in TOPICS:
        blocks.append(f"## {topic}")
        for each in ordered:
            if topics[each.path.split(".")[1]] == topic:
                blocks += _entry(each)
    others = supporting(names)
    blocks.append("## Results and options")
    blocks += (block for each in others if each.is_class for block in _entry(each))
    aliases = [(each.name, each.value, _prose(each)) for each in others if not each.is_class]
    blocks += ["## Type aliases", _table(["Name", "Stands for", "Meaning"], aliases)]
    return re.sub(r"\n{3,}", "\n\n", "\n\n".join(blocks)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
