"""A name for a search that is the same in every process and folder."""

from types import CodeType, FunctionType, ModuleType
from typing import Any

from joblib.hashing import NumpyHasher


def identity(*settings: Any) -> str:
    """A hash of anything that a model's settings may hold, lambdas included."""
    return _Hasher().hash(settings)


class _Hasher(NumpyHasher):
    def reducer_override(self, value: Any) -> Any:
        """What stands for an object that pickle refuses, or would know by too little."""
        if isinstance(value, ModuleType):
            return str, (value.__name__,)
        if isinstance(value, FunctionType) and _is_unnamed(value):
            code, known = value.__code__, value.__globals__
            taken = [cell.cell_contents for cell in value.__closure__ or ()]
            taken += [known[name] for name in _names(code) if name in known]
            return str, (_text(code),), (value.__defaults__, value.__kwdefaults__, taken)
        if isinstance(value, type) and "<" in value.__qualname__:
            return str, (value.__qualname__,)
        return NotImplemented


def _is_unnamed(function: FunctionType) -> bool:
    """A lambda, or a function that a script or notebook may have redefined under its name."""
    return "<" in function.__qualname__ or function.__module__ == "__main__"


def _names(code: CodeType) -> list[str]:
    inner = [_names(part) for part in code.co_consts if isinstance(part, CodeType)]
    return sorted(set(code.co_names).union(*inner))


def _text(part: Any) -> str:
    """Code without its file and line numbers."""
    if isinstance(part, CodeType):
        return repr([part.co_code, part.co_names, *map(_text, part.co_consts)])
    return repr(sorted(map(repr, part)) if isinstance(part, frozenset) else part)
