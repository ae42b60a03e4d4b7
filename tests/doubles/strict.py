"""Makes a double refuse any name or call that the real bindings of its TensorRT release would.

Like the other doubles here, it must run on Python 3.6. No figure from a double is ever published.
"""

import json
import re
from pathlib import Path

# 8.2's bindings were not recorded. They are taken as 8.5's, less what 8.5 is known to have added.
_NEW_IN_8_5 = r"num_io_tensors|_tensor_(name|shape|dtype|address|mode)|execute_async_v3|UINT8|memory_pool_limit"
_SIMPLE_TYPES = {
    "int": int,
    "typing.SupportsInt": int,
    "str": str,
    "bool": bool,
    "buffer": bytes,
    "typing_extensions.Buffer": bytes,
}


def load_api(folder, release):
    if release == "8.2":
        return {name: value for name, value in load_api(folder, "8.5").items() if not re.search(_NEW_IN_8_5, name)}
    return json.loads((Path(folder) / f"{release}.json").read_text())


def strict_base(api):
    """A base class. A subclass's public names must be those of the real class that it is named after."""

    def require(instance, name):
        real = next(each.__name__ for each in type(instance).__mro__ if each.__name__ in api)
        if f"{real}.{name}" not in api:
            raise AttributeError(f"this TensorRT has no {real}.{name}")
        return api[f"{real}.{name}"]

    class Strict:
        def __getattribute__(self, name):
            signatures = None if name.startswith("_") else require(self, name)
            value = object.__getattribute__(self, name)
            if not isinstance(signatures, list):
                return value

            def checked(*arguments, **named):
                if not any(_accepts(signature, arguments, named) for signature in signatures):
                    raise TypeError(f"{name} takes {signatures}")
                return value(*arguments, *named.values())

            return checked

        def __setattr__(self, name, value):
            if not name.startswith("_"):
                require(self, name)
            object.__setattr__(self, name, value)

    return Strict


def _accepts(signature, arguments, named):
    inside = re.sub(r"<.*?>", "default", signature[signature.index("(") + 1 : signature.rindex(") ->")])
    parameters = re.findall(r"(\w+): ([^,=]+?)( = [^,]+)?(?:,|$)", inside)[1:]
    given = dict(zip([name for name, _, _ in parameters], arguments), **named)
    if len(given) != len(arguments) + len(named) or not set(given) <= {name for name, _, _ in parameters}:
        return False
    return all(_is_a(given[name], kind) if name in given else default for name, kind, default in parameters)


def _is_a(value, kind):
    if kind in _SIMPLE_TYPES:
        return isinstance(value, _SIMPLE_TYPES[kind])
    return type(value).__name__ == kind if re.fullmatch(r"[A-Z]\w+", kind) else True
