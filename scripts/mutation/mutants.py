"""Mutants: a kernel source with one operator, bound or constant changed, or one statement dropped."""

import random
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

# The sources are formatted, so a binary operator has a space on each side, and the * of a pointer does not.
SWAPS = {
    **{"+": "-", "-": "+", "*": "+", "/": "*", "%": "/", "+=": "-=", "-=": "+=", "*=": "+=", "|=": "&="},
    **{"&&": "||", "||": "&&", "&": "|", "|": "&", "^": "|", "<<": ">>", ">>": "<<", "==": "!=", "!=": "=="},
    **{"<": "<=", "<=": "<", ">": ">=", ">=": ">", "min": "max", "max": "min", "fmin": "fmax", "fmax": "fmin"},
}
OPERATOR = re.compile(r"(?<= )[-+*/%&|^<>=!]+(?= |$)|\bf?(min|max)(?=\()")
NUMBER = re.compile(r"(?<![\w.])\d(?:[ep][-+]|[\w.])*")
NOT_CODE = re.compile(r'//.*|"[^"]*"|^\s*#(?!define).*')
DECLARATION_OR_RETURN = re.compile(r"(return\b|enum\b|CHECK_|DEFINE_|(?!else\b)\w+\*? +\w)")


@dataclass(frozen=True, order=True)
class Mutant:
    file: str
    line: int
    column: int
    old: str
    new: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line + 1}:{self.column + 1}: {self.old} -> {self.new}"


def changes_of(code: str, starts_a_statement: bool) -> Iterator[tuple[int, str, str]]:
    for found in OPERATOR.finditer(code):
        if found[0] in SWAPS:
            yield found.start(), found[0], SWAPS[found[0]]
    for found in NUMBER.finditer(code):
        is_float = "." in found[0] or "p" in found[0]
        yield found.start(), found[0], f"({found[0]} * 2)" if is_float else f"({found[0]} + 1)"
    statement = code.strip(" \\")
    balanced = statement.count("(") == statement.count(")") and statement.count("{") == statement.count("}")
    if starts_a_statement and balanced and statement.endswith(";") and not DECLARATION_OR_RETURN.match(statement):
        yield code.index(statement), statement, ";"


def all_mutants(file: str, source: str) -> Iterator[Mutant]:
    starts_a_statement = True
    for number, line in enumerate(source.split("\n")):
        code = NOT_CODE.sub(lambda found: " " * len(found[0]), line)
        for column, old, new in changes_of(code, starts_a_statement):
            yield Mutant(file, number, column, line[column : column + len(old)], new)
        if code.strip():
            starts_a_statement = code.rstrip(" \\").endswith((";", "{", "}"))


def draw_mutants(sources: dict[str, str], count: int, seed: int) -> list[Mutant]:
    """An even draw from all, but at most one in a line, so that any of them can be applied together."""
    candidates = [mutant for file, source in sources.items() for mutant in all_mutants(file, source)]
    random.Random(seed).shuffle(candidates)
    by_line: dict[tuple[str, int], Mutant] = {}
    for mutant in candidates:
        by_line.setdefault((mutant.file, mutant.line), mutant)
    return sorted(list(by_line.values())[:count])


def mutated(sources: dict[str, str], mutants: Iterable[Mutant]) -> dict[str, str]:
    lines = {file: source.split("\n") for file, source in sources.items()}
    for mutant in mutants:
        line = lines[mutant.file][mutant.line]
        lines[mutant.file][mutant.line] = line[: mutant.column] + mutant.new + line[mutant.column + len(mutant.old) :]
    return {file: "\n".join(own) for file, own in lines.items()}
