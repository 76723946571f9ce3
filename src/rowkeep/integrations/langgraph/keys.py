"""Where an item lives: `("users", "alice")` and `"diet"` make the row key `users.alice..diet`.

LangGraph allows no dot in a label and no empty label, so the first two dots always end the namespace.
"""

from functools import lru_cache

from langgraph.store.base import SearchOp, validate_op_namespace

type Namespace = tuple[str, ...]


@lru_cache(maxsize=4096)
def _dotted(namespace: Namespace) -> str:
    validate_op_namespace(SearchOp(namespace))
    return ".".join(namespace)


def row_key(namespace: Namespace, key: str) -> str:
    return f"{_dotted(tuple(namespace))}..{key}"


def subtree_prefix(namespace: Namespace) -> str:
    """How the row keys in a namespace, and in those below it, start."""
    return f"{_dotted(tuple(namespace))}." if namespace else ""


def split_key(key: str) -> tuple[Namespace, str]:
    dotted, _, name = key.partition("..")
    return tuple(dotted.split(".")) if dotted else (), name


def beyond(prefix: str) -> str:
    """The first key after all that start with `prefix`, which ends in a dot."""
    return prefix[:-1] + "/"
