"""A worker of `preheat warm --bytecode`, which the environment's own interpreter runs.

It compiles the files that standard input names, each ended by a zero byte: in place, or into the
cache whose sitecustomize.py is the argument. It prints a letter for each: `c` when it was compiled,
`a` when it was already cached, and `i` when it is not valid Python.
"""

import os
import py_compile
import runpy
import sys
from pathlib import Path

CACHE = runpy.run_path(sys.argv[1]) if sys.argv[1:] else {}


def compile_in_place(path: str) -> str:
    try:
        py_compile.compile(path, doraise=True)
    except py_compile.PyCompileError:
        return "i"
    return "c"


def compile_into_cache(path: str) -> str:
    source = Path(path).read_bytes()
    entry = CACHE["entry_of"](source)
    if CACHE["load"](entry) is not None:
        return "a"
    try:
        CACHE["store"](entry, compile(source, path, "exec", dont_inherit=True))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return "i"
    return "c"


def main() -> None:
    compile_one = compile_into_cache if CACHE else compile_in_place
    for path in map(os.fsdecode, sys.stdin.buffer.read().split(b"\0")[:-1]):
        try:
            sys.stdout.write(compile_one(path))
        except OSError as error:
            sys.exit(f"{path}: {error}")


main()
