"""What the programs in a command line say about it: whether it only looks, and whether it runs tests."""

import re
from pathlib import PurePosixPath

_LOOKING = {
    *("cat", "cd", "cmp", "command", "diff", "du", "echo", "file", "find", "git", "grep", "egrep", "head", "ls"),
    *("printf", "pwd", "rg", "sed", "sort", "stat", "tail", "test", "[", "tree", "type", "uniq", "wc", "which"),
}
_SEARCHING = {"grep", "egrep", "rg"}
_NO_MATCH = 1
_TESTING = {"pytest", "py.test", "unittest", "tox", "nox", "jest", "vitest", "mocha", "rspec", "phpunit", "ctest"}
_WITH_A_TEST_TASK = {"npm", "pnpm", "yarn", "node", "bun", "make", "cargo", "go", "mvn", "gradle", "gradlew", "dotnet"}
_RUNNING_ANOTHER = re.compile(r"python[\d.]*|uvx?|npx|poetry|timeout|env|coverage")
_QUOTED = re.compile(r"""(?s)<<-?\s*['"]?(\w+).*?^\1$|'[^']*'|"(?:[^"\\]|\\.)*"|\d*[<>]&\d""", re.MULTILINE)


def _steps(command: str) -> list[list[str]]:
    """The words of each simple command, from its program on."""
    parts = (part.split() for part in re.split(r"[;&|\n()]+", _QUOTED.sub("_", command)))
    steps = ([PurePosixPath(word).name for word in words if "=" not in word] for words in parts)
    return [words for words in steps if words]


def only_looks(command: str) -> bool:
    return all(words[0] in _LOOKING for words in _steps(command))


def runs_tests(command: str) -> bool:
    return any(
        program in _TESTING
        or (program in _WITH_A_TEST_TASK and not {"test", "--test", "check"}.isdisjoint(rest[:2]))
        or (_RUNNING_ANOTHER.fullmatch(program) and "install" not in rest and "add" not in rest and _TESTING & {*rest})
        for program, *rest in _steps(command)
    )


def found_no_match(command: str, exit_code: int | None) -> bool:
    """Which is an answer, and no failure."""
    steps = _steps(command)
    return exit_code == _NO_MATCH and bool(steps) and steps[-1][0] in _SEARCHING and not runs_tests(command)
