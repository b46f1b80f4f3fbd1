#!/usr/bin/env python3
"""Fail on an import cycle between files or a crate that uses a later layer, and print the lines of shipped source.

A file may use the modules that contain it: those declare it, and hold what their files share.
"""

import re
import sys
import tomllib
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# A crate may depend only on those before it.
LAYERS = ["util", "stats", "core", "workload", "http", "sim", "host", "analysis", "store", "report", "tailmark"]

Name = tuple[str, ...]


def expand(tree: str) -> Iterator[Name]:
    """The paths of a `use` tree."""
    stack: list[Name] = [()]
    path: Name = ()
    for token in re.findall(r"\w+|[{},*]", re.sub(r"\bas \w+", "", tree) + ","):
        if token == "{":
            stack.append(stack[-1] + path)
        elif token not in ",}":
            path += (token,)
            continue
        elif path:
            yield stack[-1] + (() if path == ("self",) else path)
        if token == "}":
            stack.pop()
        path = ()


class Crate:
    def __init__(self, source: Path) -> None:
        self.code: dict[Name, str] = {}
        for file in source.rglob("*.rs"):
            module = file.relative_to(source).with_suffix("").parts
            code = re.split(r"#\[cfg\(test\)\]\nmod \w+ \{", file.read_text())[0]
            if "tests" not in module:
                self.code[module[:-1] if module[-1] in ("lib", "mod") else module] = re.sub(r"//.*", "", code)

    def absolute(self, module: Name, path: Name) -> Name | None:
        if path[0] == "crate":
            return path[1:]
        while path[:1] == ("super",):
            module, path = module[:-1], ("self", *path[1:]) if path[1:2] != ("super",) else path[1:]
        if path[0] == "self":
            return module + path[1:]
        return module + path if (*module, path[0]) in self.code else None

    def imports(self, module: Name, prefix: str) -> Iterator[Name]:
        for tree in re.findall(rf"^\s*{prefix}use ([^;]*);", self.code[module], re.MULTILINE):
            yield from (found for path in expand(tree) if (found := self.absolute(module, path)) is not None)

    def definition(self, path: Name, seen: tuple[Name, ...] = ()) -> Name:
        """The file that defines `path`, through any re-exports."""
        module = next(path[:n] for n in range(len(path), -1, -1) if path[:n] in self.code)
        item = path[len(module) :][:1]
        origins = (it for it in self.imports(module, r"(?:pub\S* )?") if item and it[-1:] == item and it not in seen)
        origin = next(origins, None)
        return module if origin is None else self.definition(origin, (*seen, origin))

    def uses(self, module: Name) -> set[Name]:
        code = re.sub(r"\buse [^;]*;", "", self.code[module])
        inline = (self.absolute(module, tuple(it.split("::"))) for it in re.findall(r"\b\w+(?:::\w+)+", code))
        paths = [*self.imports(module, ""), *(path for path in inline if path is not None)]
        return {used for path in paths if (used := self.definition(path)) != module[: len(used)]}


def problems(folder: Path) -> Iterator[str]:
    crate = Crate(folder / "src")
    try:
        TopologicalSorter({module: crate.uses(module) for module in crate.code}).prepare()
    except CycleError as error:
        yield "import cycle: " + " <- ".join("/".join(module) for module in error.args[1])
    if folder != ROOT:
        for name in tomllib.loads((folder / "Cargo.toml").read_text())["dependencies"]:
            if (
                name.startswith("tailmark")
                and name.removeprefix("tailmark-") not in LAYERS[: LAYERS.index(folder.name)]
            ):
                yield f"depends on {name}, which is in a later layer"


def main() -> int:
    folders = {name: ROOT / "crates" / name for name in LAYERS} | {"cli": ROOT}
    lines = {name: sum(f.read_text().count("\n") for f in (at / "src").rglob("*.rs")) for name, at in folders.items()}
    print(f"{sum(lines.values())} lines of shipped source:", ", ".join(f"{name} {n}" for name, n in lines.items()))
    found = [f"{name}: {problem}" for name, folder in folders.items() for problem in problems(folder)]
    print(*found, sep="\n", end="\n" if found else "", file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
