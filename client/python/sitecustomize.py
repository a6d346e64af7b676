"""preheat's `python` cache: bytecode for the modules that have none of their own.

Python compiles a module only when its __pycache__ has nothing valid, and only then is the cache
asked. An entry's name is a hash of the source, so it cannot be stale. Every interpreter of a job
runs this file, so it imports only what is loaded already, and must parse in Python 3.6.
"""

import _frozen_importlib_external as machinery
import _imp
import marshal
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any

STARTUP_DIRECTORY = os.path.dirname(os.path.abspath(__file__))
CHECKSUM_BYTES = 8


def checksum(content: bytes) -> bytes:
    """The hash of PEP 552, which depends on the version of the bytecode."""
    return _imp.source_hash(int.from_bytes(machinery.MAGIC_NUMBER, "little"), content)


def entry_of(source: bytes) -> str:
    flavour = f"{sys.implementation.cache_tag}.opt-{sys.flags.optimize}"
    name = f"{checksum(source).hex()}-{len(source)}.{flavour}.bytecode"
    return os.path.join(os.path.dirname(STARTUP_DIRECTORY), name)


def load(entry: str) -> "CodeType | None":
    """None for an entry that is missing or damaged."""
    try:
        with open(entry, "rb", buffering=0) as file:
            expected, content = file.read(CHECKSUM_BYTES), file.read()
    except OSError:
        return None
    return marshal.loads(content) if checksum(content) == expected else None


def store(entry: str, code: "CodeType") -> None:
    content = marshal.dumps(code)
    draft = f"{entry}.{os.getpid()}.tmp"
    with open(draft, "wb") as file:
        file.write(checksum(content) + content)
    os.replace(draft, entry)


def python_keeps_bytecode(path: str) -> bool:
    directory = os.path.dirname(machinery.cache_from_source(os.path.abspath(path)))
    while not os.path.exists(directory):
        directory = os.path.dirname(directory)
    return not sys.dont_write_bytecode and os.access(directory, os.W_OK)


def install() -> None:
    compile_source: Any = machinery.SourceFileLoader.source_to_code

    def source_to_code(
        self: object, data: object, path: object, *more: object, **options: object
    ) -> "Any":
        # Tools that rewrite modules pass a syntax tree, and py_compile passes options.
        if options or type(data) is not bytes or type(path) is not str:
            return compile_source(self, data, path, *more, **options)
        entry = entry_of(data)
        code = load(entry)
        if code is not None:
            _imp._fix_co_filename(code, path)  # type: ignore[attr-defined]
            return code
        code = compile_source(self, data, path, *more)
        try:
            if not python_keeps_bytecode(path):
                store(entry, code)
        except (OSError, ValueError):
            pass
        return code

    machinery.SourceFileLoader.source_to_code = source_to_code  # type: ignore[method-assign]


def keep_own_bytecode() -> None:
    """Even under PYTHONDONTWRITEBYTECODE, since compiling this file would slow every start."""
    if sys.dont_write_bytecode and not getattr(sys, "pycache_prefix", None):
        sys.dont_write_bytecode = False
        try:
            machinery.SourceFileLoader(__name__, __file__).get_code(__name__)
        finally:
            sys.dont_write_bytecode = True


def import_hidden_sitecustomize() -> None:
    """Runs the one that Python would have found without this file."""
    this = sys.modules.pop(__name__)
    # The directory goes back afterwards, since PyTorch's workers get sys.path as PYTHONPATH.
    position = sys.path.index(STARTUP_DIRECTORY)
    sys.path.remove(STARTUP_DIRECTORY)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.path.insert(position, STARTUP_DIRECTORY)
        sys.modules.setdefault(__name__, this)


if __name__ == "sitecustomize":
    if sys.version_info >= (3, 7) and sys.implementation.name == "cpython":
        keep_own_bytecode()
        install()
    import_hidden_sitecustomize()
