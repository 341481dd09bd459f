"""Request paths. Their names come from records in Redis and from owner references, which nobody has checked.

Percent-encoding would not do: the API server decodes a path before it routes it.
"""

import re

_NAME = re.compile(r"[A-Za-z0-9][-A-Za-z0-9._]{0,252}")
_NOBODY = "_"  # No object can have this name, so the server answers as for one that is gone.


def is_name(text: str) -> bool:
    return _NAME.fullmatch(text) is not None


def _segment(name: str) -> str:
    return name if is_name(name) else _NOBODY


def named(collection: str, name: str) -> str:
    return f"{collection}/{_segment(name)}"


def namespaced(root: str, namespace: str, resource: str, name: str | None = None) -> str:
    collection = f"{root}/namespaces/{_segment(namespace)}/{resource}"
    return collection if name is None else named(collection, name)
