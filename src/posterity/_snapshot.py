"""Copies of a user's functions and arguments that later changes cannot reach.

Fits and `po.apply` call a user's function long after they were given it. By then a loop may have
rebound a variable that the function reads, or refilled an array. `copy.deepcopy` stops at
functions, and cloudpickle would copy too much (classes, Variables) and too little (the functions
of modules). So the copy is a round trip through a pickler that chooses, object by object.
"""

import builtins
import copy
import dis
import io
import pickle
import re
import site
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Callable, MutableSequence
from contextlib import suppress
from functools import cache, lru_cache, partial
from importlib.util import MAGIC_NUMBER
from pkgutil import resolve_name
from types import (
    BuiltinMethodType,
    CellType,
    CodeType,
    FunctionType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np

T = TypeVar("T")
Paths: TypeAlias = set[tuple[str, ...]]  # the attributes read from a name: x.a.b is ("a", "b")

CONTAINERS = (MutableSequence, tuple, dict, set, SimpleNamespace, partial, np.vectorize)
# Their objects hold data, as splines, frozen distributions and fitted estimators do.
DATA_LIBRARIES = ("scipy.", "sklearn.", "statsmodels.")
# Calls that look up globals named in a string, as Python, pandas and numexpr spell them.
EVALUATORS = frozenset({"eval", "exec", "globals", "query", "evaluate"})
FUNCTION_STATE = ("__defaults__", "__kwdefaults__", "__dict__", "__qualname__", "__module__")


class Snapshot(Generic[T]):
    """`value` is a copy of a callable or an argument, and of all the data that it can reach.

    Copied are arrays, tables and containers; a function's closure, defaults and the globals that
    it names, with the attributes that it reads of the user's classes and modules; and in the same
    way the user's helper functions, partials, bound methods and objects. Variables, most objects
    of installed libraries, and whatever cannot be copied stay shared. A Snapshot pickles whenever
    the original does.
    """

    def __init__(self, original: T) -> None:
        self._original = self.value = original
        # A callable object is copied as its method, so that the globals of that are copied too.
        method = original.__call__ if callable(original) and _is_users_object(original) else None
        copier = _Copier(stream := io.BytesIO())
        with suppress(Exception):  # an object may refuse to be rebuilt in any way that it likes
            copier.dump(method if isinstance(method, MethodType) else original)
            self.value = _Unpickler(stream.getvalue(), copier.outside).load()
        self._reads_any_global = copier.reads_any_global

    def __call__(self: "Snapshot[Callable[..., Any]]", *arguments: object) -> Any:
        return self.value(*arguments)

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[object, ...]]:
        from cloudpickle import Pickler  # which takes a few milliseconds to import

        classes: dict[int, object] = {}

        class Sender(Pickler):  # type: ignore[misc]
            def persistent_id(self, value: object) -> int | None:
                # Left to the caller's pickler: loading cloudpickle's copy would reset the class.
                if isinstance(value, type) and not _is_library(value.__module__):
                    classes[id(value)] = value
                return id(value) if id(value) in classes else None

            def reducer_override(self, value: object) -> Any:
                return _reduce_numpy(value) or super().reducer_override(value)

        if not self._reads_any_global:
            with suppress(Exception):  # as for a lock, which the receiver's module must supply
                Sender(stream := io.BytesIO()).dump(self.value)
                return _received, (stream.getvalue(), classes, MAGIC_NUMBER)
        return Snapshot, (self._original,)


class _Unpickler(pickle.Unpickler):
    def __init__(self, pickled: bytes, outside: dict[int, object]) -> None:
        super().__init__(io.BytesIO(pickled))
        self.outside = outside

    def persistent_load(self, key: int) -> object:
        return self.outside[key]


def _received(pickled: bytes, classes: dict[int, object], magic: bytes) -> Snapshot[object]:
    if magic != MAGIC_NUMBER:
        raise pickle.UnpicklingError(
            "this pickle holds a function compiled by another version of Python; load it with "
            "that version, or fit the model again"
        )
    return Snapshot(_Unpickler(pickled, classes).load())


class _Named(NamedTuple):
    name: str

    def __reduce__(self) -> tuple[Any, ...]:
        return resolve_name, (self.name,)


@lru_cache(maxsize=256)
def portable(ufunc: np.ufunc) -> object:
    """A stand-in that unpickles as the ufunc, for which pickle would probe every loaded module."""
    kernels = [each for each in list(sys.modules) if each.startswith("posterity._kernels.")]
    for module in ("numpy", "scipy.special", *kernels):
        if vars(sys.modules[module]).get(ufunc.__name__) is ufunc:
            return _Named(f"{module}:{ufunc.__name__}")
    return ufunc


def _reduce_numpy(value: object) -> Any:
    if isinstance(value, np.vectorize):  # without its cache, which calls the original function
        return object.__new__, (type(value),), vars(value) | {"_ufunc": {}}
    named = portable(value) if isinstance(value, np.ufunc) else None
    return named.__reduce__() if isinstance(named, _Named) else None


@cache
def _is_library(module: str | None) -> bool:
    name = module or "__main__"
    if name.partition(".")[0] in (__package__, *sys.builtin_module_names):
        return True
    folders = sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()
    file = getattr(sys.modules.get(name), "__file__", None) or ""
    return name != "__main__" and file.startswith(folders)


def _is_ours(value: object) -> bool:
    """Variables, models and fits never change, and a copy of one would be another quantity."""
    return any(kind.__module__.partition(".")[0] == __package__ for kind in type(value).__mro__)


def _is_users_object(value: object) -> bool:
    return not (_is_library(type(value).__module__) or isinstance(value, type) or _is_ours(value))


def _has_library_globals(function: FunctionType) -> bool:
    module = sys.modules.get(name := function.__globals__.get("__name__", ""))
    return module is not None and vars(module) is function.__globals__ and _is_library(name)


def _is_array(value: object) -> bool:
    """Arrays and tables of any library, and sparse matrices."""
    kind = type(value)
    return (hasattr(kind, "__array__") or hasattr(kind, "toarray")) and not _is_ours(value)


def _copy_array(value: Any) -> Any:
    if type(value).__module__.startswith(("polars.", "pyarrow.")):
        return pickle.loads(pickle.dumps(value))  # their copies share a NumPy array's memory
    is_fixed = isinstance(value, np.memmap) and not value.flags.writeable
    return value if is_fixed else copy.deepcopy(value)


def _holds_data(value: Any) -> bool:
    """Whether to copy an object part by part. Raises if it cannot be taken apart."""
    kind = type(value)
    if kind is FunctionType:  # a library's decorator or factory may close over the user's data
        is_plain = "<" not in value.__qualname__ and _is_library(value.__module__)
        return not (is_plain and _has_library_globals(value))
    if kind is BuiltinMethodType:  # such as weights.dot
        return _is_array(value.__self__) or isinstance(value.__self__, CONTAINERS)
    is_data = isinstance(value, CONTAINERS) or kind.__module__.startswith(DATA_LIBRARIES)
    # A copy's finalizer would close resources that the original still uses.
    if not (is_data or _is_users_object(value)) or _is_ours(value) or hasattr(kind, "__del__"):
        return False
    value.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
    return copy.copy(value) is not value  # a member of an Enum is its own copy


@lru_cache(maxsize=256)
def _reads(code: CodeType) -> tuple[dict[str, Paths], frozenset[str]]:
    """What code and its nested code read of each global or enclosed name; and all their names."""
    paths: dict[str, Paths] = defaultdict(set)
    path: list[str] = []
    for each in dis.get_instructions(code):
        if path and each.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            path.append(each.argval)
            continue
        if path:
            paths[path[0]].add(tuple(path[1:]))
        path = [each.argval] if each.opname in ("LOAD_GLOBAL", "LOAD_DEREF", "LOAD_NAME") else []
    names = frozenset(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            inner_paths, inner_names = _reads(constant)
            names |= inner_names
            for name, more in inner_paths.items():
                paths[name] |= more
        elif isinstance(constant, str) and names & EVALUATORS:
            for word in re.findall(r"\w+", constant):
                paths[word].add(())
    return {"__name__": {()}, "__package__": {()}, "__file__": {()}, **paths}, names


class _Copier(pickle.Pickler):
    """Stores only what may hold data. The rest stays `outside`, as do the copies of arrays."""

    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream, pickle.HIGHEST_PROTOCOL)
        self.outside: dict[int, object] = {}  # by the id of what they stand for
        self.originals: list[object] = []  # kept alive, so that no id is used twice
        self.namespaces: dict[int, dict[str, object]] = {}  # the functions of a module share one
        self.reads_any_global = False

    def persistent_id(self, value: Any) -> int | None:
        if id(value) in self.outside:
            return id(value)
        if type(value) in (float, int, str, bytes, list, tuple, dict, set, CellType, MethodType):
            return None
        kept = value
        with suppress(Exception):  # what refuses to be copied is shared
            if _is_array(value):
                kept = _copy_array(value)
            elif _holds_data(value):
                return None
        self.originals.append(value)
        self.outside[id(value)] = kept
        return id(value)

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, MethodType):
            return MethodType, (value.__func__, value.__self__)
        if isinstance(value, CellType):  # its function fills it
            return CellType, ()
        if isinstance(value, FunctionType):
            return self._reduce_function(value)
        return _reduce_numpy(value) or NotImplemented

    def _as_read(self, value: Any, paths: Paths, appends: bool) -> object:
        """`value`; or for a user's class or module, the attributes of it that a function reads."""
        if appends and type(value) in (list, set) and not value:  # the user's record of the calls
            self.outside[id(value)] = value
        if () in paths or not isinstance(value, type | ModuleType):
            return value
        if _is_library(value.__module__ if isinstance(value, type) else value.__name__):
            return value
        read = SimpleNamespace()
        for name in {path[0] for path in paths if hasattr(value, path[0])}:
            further = {path[1:] for path in paths if path[0] == name}
            vars(read)[name] = self._as_read(getattr(value, name), further, appends)
        return read

    def _reduce_function(self, function: FunctionType) -> tuple[Any, ...]:
        code, source, cells = function.__code__, function.__globals__, function.__closure__ or ()
        paths, names = _reads(code)
        appends = not names.isdisjoint(("append", "add"))
        closure, contents = list(cells), {}
        for place, (name, cell) in enumerate(zip(code.co_freevars, cells, strict=True)):
            with suppress(ValueError):  # the cell's variable has no value yet
                contents[place] = self._as_read(cell.cell_contents, paths.get(name, {()}), appends)
                if contents[place] is not cell.cell_contents:  # others may need the whole class
                    closure[place] = CellType()
        namespace, named, others = source, {}, {}
        if _has_library_globals(function):
            self.outside[id(source)] = source
        else:
            named = {x: self._as_read(source[x], paths[x], appends) for x in paths if x in source}
            namespace = {"__builtins__": builtins}
            if all(named[name] is source[name] for name in named):
                namespace = self.namespaces.setdefault(id(source), namespace)
            if names & EVALUATORS:
                self.reads_any_global, others = True, source
                self.outside[id(source)] = source
        attributes = {name: getattr(function, name) for name in FUNCTION_STATE}
        blank = code, namespace, function.__name__, None, tuple(closure)
        # The state is set afterwards, since it may refer back to the function.
        return FunctionType, blank, (named, others, contents, attributes), None, None, _fill


def _fill(function: Any, state: tuple[Any, ...]) -> None:
    named, others, contents, attributes = state
    function.__globals__.update(others | function.__globals__ | named if others else named)
    for place, content in contents.items():
        function.__closure__[place].cell_contents = content
    for name, attribute in attributes.items():
        setattr(function, name, attribute)
