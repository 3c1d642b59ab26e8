"""Keeps the bytecode of zipped modules, by the hash of their source.

Ansible sends its library as zipped source with every task, and compiling that under emulation is most of a task's time.
"""

import marshal
import os
import zipimport
from importlib.util import source_hash

compile_source = vars(zipimport)["_compile_source"]


def compile_once(path: str, source: bytes) -> object:
    kept = f"/var/cache/zipped-bytecode/{source_hash(source).hex()}"
    if os.path.exists(kept):
        with open(kept, "rb") as file:
            return marshal.loads(file.read())
    code = compile_source(path, source)
    with open(f"{kept}.{os.getpid()}", "wb") as draft:
        marshal.dump(code, draft)
    os.rename(draft.name, kept)
    return code


vars(zipimport)["_compile_source"] = compile_once
