"""Finds the messages in textkin's source, and the English that would escape the catalogue."""

import ast
import re
from collections import defaultdict
from pathlib import Path

import jinja2
import werkzeug.exceptions

from textkin.cli.help import help_texts
from textkin.cli.main import app
from textkin.messages import message_id

ROOT = Path(__file__).parents[1]
_WORDS = re.compile(r"[A-Za-z][a-z]+[,.:]? [a-z]{2}")
_COMMAND = re.compile("f?['\"](textkin|curl) ")
_SCOPES = ast.FunctionDef, ast.Module


class Messages:
    """`found` has a place for each id, and `escapes` a line for each string that cannot be translated."""

    def __init__(self, sources):
        self.found, self.escapes = {}, []
        trees = {name: ast.parse(source) for name, source in sources.items()}
        shared = _takers([node for tree in trees.values() for node in ast.walk(tree)])
        public = {name: places for name, places in shared.items() if not name.startswith("_")}
        for self._file, tree in trees.items():
            self._takers = _takers([*ast.walk(tree)]) | public
            self._visit(tree, [])

    def _visit(self, node, scopes):
        scopes = [node, *scopes] if isinstance(node, _SCOPES) else scopes
        if isinstance(node, ast.TemplateStr):
            self._template(node, scopes)
        elif isinstance(node, ast.Call):
            name = getattr(node.func, "attr", getattr(node.func, "id", None))
            for place, argument in [
                *enumerate(node.args),
                *((each.arg, each.value) for each in node.keywords),
            ]:
                if place in self._takers.get(name, ()):
                    self._message(argument, scopes)
            if re.fullmatch(r"log\.(info|warning)|print|.*\.tell", ast.unparse(node.func)) and node.args:
                self._value(node.args[0], scopes)
        for child in ast.iter_child_nodes(node):
            self._visit(child, scopes)

    def _template(self, node, scopes):
        strings = [""]
        for piece in node.values:
            if isinstance(piece, ast.Constant):
                strings[-1] += piece.value
            else:
                strings.append("")
                self._value(piece.value, scopes)
        self.found.setdefault(message_id(strings), self._place(node))

    def _message(self, node, scopes):
        for each in _origins(node, scopes):
            if isinstance(each, ast.Constant) and isinstance(each.value, str):
                self.found.setdefault(message_id([each.value]), self._place(each))
            elif _is_assembled(each):
                self._escape(each, 'write this message as one t"…" string')

    def _value(self, node, scopes):
        if isinstance(node, ast.Name) and node.id in _message_parameters(scopes[0]):
            self._escape(node, f"this may be a plain string, so quote it as Text({node.id})")
        for each in _origins(node, scopes):
            is_string = isinstance(each, ast.Constant) or _is_assembled(each)
            if is_string and _has_words(each) and not _COMMAND.match(ast.unparse(each)):
                self._escape(each, 'these words would stay English. Write t"…", or Text(t"…") for a str')

    def _escape(self, node, remedy):
        self.escapes.append(f"{self._place(node)}: {ast.unparse(node)[:60]}: {remedy}")

    def _place(self, node):
        return f"{self._file}:{node.lineno}"


def in_package():
    paths = sorted((ROOT / "textkin").rglob("*.py"))
    messages = Messages({path.relative_to(ROOT).as_posix(): path.read_text("utf-8") for path in paths})
    report = "textkin/evaluation/report.html"
    for call in jinja2.Environment().parse((ROOT / report).read_text("utf-8")).find_all(jinja2.nodes.Call):
        if getattr(call.node, "name", None) == "_":
            messages.found.setdefault(call.args[0].value, f"{report}:{call.lineno}")
    for command, text in help_texts(app):
        messages.found.setdefault(message_id([text]), f"the help of `{command}`")
    return messages


def _takers(nodes):
    """For each function and class, the positions and names of the arguments that are messages."""
    names = "Text", "TextkinError", *(name for name in dir(werkzeug.exceptions) if name[0].isupper())
    takers = defaultdict(set, {name: {0} for name in names})
    for node in nodes:
        if isinstance(node, ast.FunctionDef) and not node.name.startswith("__"):
            takers[node.name] |= _message_parameters(node)
        elif isinstance(node, ast.ClassDef):
            fields = [
                (each.target.id, each.annotation) for each in node.body if isinstance(each, ast.AnnAssign)
            ]
            is_error = node.name.endswith("Error") and "Exception" not in map(ast.unparse, node.bases)
            takers[node.name] |= {0} if is_error else _of_messages(fields)
    return takers


def _message_parameters(function):
    given = [*function.args.args, *function.args.kwonlyargs] if isinstance(function, ast.FunctionDef) else []
    return _of_messages([(each.arg, each.annotation) for each in given if each.arg != "self"])


def _of_messages(annotated):
    return {
        key
        for place, (name, annotation) in enumerate(annotated)
        if isinstance(annotation, ast.Name) and annotation.id in ("Message", "Headings")
        for key in (place, name)
    }


def _origins(node, scopes, followed=()):
    """The expressions that this one may be, or hold: through conditions, lists and variables."""
    match node:
        case ast.IfExp():
            sources = [node.body, node.orelse]
        case ast.BoolOp(values=sources) | ast.List(elts=sources) | ast.Tuple(elts=sources):
            pass
        case ast.Starred(value=value) | ast.BinOp(left=ast.List() as value, op=ast.Mult()):
            sources = [value]
        case ast.Name(id=name) if name not in followed:
            followed = (*followed, name)
            sources = next(filter(None, (_assigned(name, scope) for scope in scopes)), [])
        case _:
            return [node]
    return [each for source in sources for each in _origins(source, scopes, followed)]


def _assigned(name, scope):
    return [
        node.value
        for node in (scope.body if isinstance(scope, ast.Module) else ast.walk(scope))
        if isinstance(node, ast.Assign | ast.AugAssign | ast.NamedExpr)
        if getattr(node.targets[0] if isinstance(node, ast.Assign) else node.target, "id", None) == name
    ]


def _is_assembled(node):
    match node:
        case ast.JoinedStr() | ast.Call(func=ast.Attribute(attr="format" | "join")):
            return True
        case ast.BinOp(left=left, right=right):
            return any(
                _is_assembled(each) or isinstance(getattr(each, "value", None), str) for each in (left, right)
            )
    return False


def _has_words(node):
    if isinstance(node, ast.Constant):
        return isinstance(node.value, str) and bool(_WORDS.search(node.value))
    return not isinstance(node, ast.TemplateStr) and any(map(_has_words, ast.iter_child_nodes(node)))
