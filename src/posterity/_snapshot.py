"""Copies of a user's functions and arguments that later changes cannot reach.

Fits and `po.apply` call a user's function long after they were given it. By then a loop may have
rebound a variable that the function reads, or refilled an array. The copy is a round trip through
a pickler that stores functions by value; the same pickler sends the copy to other processes.
"""

import builtins
import copy
import dis
import io
import marshal
import pickle
import re
import site
import sys
import sysconfig
from collections.abc import Callable, MutableSequence
from contextlib import suppress
from functools import cache, lru_cache, partial
from importlib import import_module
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
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

T = TypeVar("T")

CONTAINERS = (MutableSequence, tuple, dict, set, SimpleNamespace, partial, np.vectorize)
# Their objects hold data, as splines, frozen distributions and fitted estimators do.
DATA_LIBRARIES = ("scipy.", "sklearn.", "statsmodels.")
# Calls that look up globals named in a string, as Python, pandas and numexpr spell them.
EVALUATORS = frozenset({"eval", "exec", "globals", "query", "evaluate"})
FUNCTION_STATE = ("__defaults__", "__kwdefaults__", "__dict__", "__name__", "__qualname__")


class Snapshot(Generic[T]):
    """`value` is a copy of a callable or an argument, and of all the data that it can reach.

    Copied are arrays, tables and containers; a function's closure, defaults and the globals that
    it names; and in the same way the user's helper functions, partials, bound methods and objects.
    Modules, classes, Variables, most objects of installed libraries, and whatever cannot be copied
    stay shared. A Snapshot pickles whenever the original does.
    """

    def __init__(self, original: T) -> None:
        self._original = self.value = original
        # A callable object is copied as its method, so that the globals of that are copied too.
        method = original.__call__ if callable(original) and _is_users_object(original) else None
        source = method if isinstance(method, MethodType) else original
        with suppress(Exception):  # an object may refuse to be rebuilt in any way that it likes
            self.value = _loads(*_Copier().dumps(source))

    def __call__(self: "Snapshot[Callable[..., Any]]", *arguments: object) -> Any:
        return self.value(*arguments)

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[object, ...]]:
        pickler = _Pickler()
        try:
            pickled, classes = pickler.dumps(self.value)
        except Exception:  # it names a lock or the like, which the receiver's module must supply
            return Snapshot, (self._original,)
        return _received, (pickled, classes, MAGIC_NUMBER if pickler.namespaces else None)


@cache
def _library_folders() -> tuple[str, ...]:
    return sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()


def _is_library(module: str | None) -> bool:
    name = module or "__main__"
    if name.partition(".")[0] in (__package__, *sys.builtin_module_names):
        return True
    file = getattr(sys.modules.get(name), "__file__", None) or ""
    return name != "__main__" and file.startswith(_library_folders())


def _is_ours(value: object) -> bool:
    """Variables, models and fits never change, and a copy of one would be another quantity."""
    return any(kind.__module__.partition(".")[0] == __package__ for kind in type(value).__mro__)


def _is_users_object(value: object) -> bool:
    return not (_is_library(type(value).__module__) or isinstance(value, type) or _is_ours(value))


def _library_of(function: FunctionType) -> ModuleType | None:
    """The installed module whose globals a function reads, if there is one."""
    module = sys.modules.get(function.__globals__.get("__name__", ""))
    is_home = module is not None and vars(module) is function.__globals__
    return module if module and is_home and _is_library(module.__name__) else None


def _is_users_function(value: object) -> bool:
    """A library's decorator or factory counts too, since its closure may hold the user's data."""
    return isinstance(value, FunctionType) and not (
        _library_of(value) and _is_library(value.__module__) and "<" not in value.__qualname__
    )


@lru_cache(maxsize=256)
def _names_in(code: CodeType) -> tuple[frozenset[str], frozenset[str]]:
    """The global names that `code` and the code nested in it read, and all their names."""
    read = {each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL"}
    every = set(code.co_names)
    for nested in code.co_consts:
        if isinstance(nested, CodeType):
            inner_read, inner_every = _names_in(nested)
            read, every = read | inner_read, every | inner_every
        elif isinstance(nested, str) and every & EVALUATORS:
            read.update(re.findall(r"\w+", nested))
    return frozenset(read | {"__name__", "__package__", "__file__"}), frozenset(every)


class _Named(NamedTuple):
    module: str
    name: str

    def __reduce__(self) -> tuple[Any, ...]:
        return resolve_name, (f"{self.module}:{self.name}",)


def portable(value: object) -> object:
    """`value`, or for a ufunc a stand-in that unpickles as it.

    Most ufuncs do not know their module, so pickle would probe every module that is loaded.
    """
    return _by_name(value) if isinstance(value, np.ufunc) else value


@lru_cache(maxsize=256)
def _by_name(ufunc: np.ufunc) -> object:
    kernels = [each for each in list(sys.modules) if each.startswith("posterity._kernels.")]
    for module in ("numpy", "scipy.special", *kernels):
        if vars(sys.modules[module]).get(ufunc.__name__) is ufunc:
            return _Named(module, ufunc.__name__)
    return ufunc


class _Pickler(pickle.Pickler):
    """Stores the user's functions by value, with the globals and the cells that they read."""

    def __init__(self) -> None:
        self.stream = io.BytesIO()
        super().__init__(self.stream, pickle.HIGHEST_PROTOCOL)
        self.outside: dict[int, object] = {}  # what stands for an object that is not stored, by id
        self.namespaces: dict[int, dict[str, object]] = {}  # functions of a module share one

    def dumps(self, value: object) -> tuple[bytes, dict[int, object]]:
        self.dump(value)
        return self.stream.getvalue(), self.outside

    def persistent_id(self, value: object) -> int | None:
        # Left to the calling pickler, since Dask's, for one, can send a class of `__main__`.
        if isinstance(value, type) and value.__module__ == "__main__":
            self.outside[id(value)] = value
            return id(value)
        return None

    def share(self, value: object) -> None:
        """Asks that the result hold `value` itself. Only a copy in this process can."""
        if isinstance(value, dict):
            raise pickle.PicklingError("the globals that this function needs are not known")

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            return import_module, (value.__name__,)
        if isinstance(named := portable(value), _Named):
            return named.__reduce__()
        if isinstance(value, MethodType):
            return _bind, (value.__func__, value.__self__)
        if isinstance(value, CellType):
            return _empty_cell, ()
        if isinstance(value, np.vectorize):  # without its cache, which calls the original function
            return object.__new__, (type(value),), vars(value) | {"_ufunc": {}}
        return self._by_value(value) if _is_users_function(value) else NotImplemented

    def _by_value(self, function: FunctionType) -> tuple[Any, ...]:
        source, library = function.__globals__, _library_of(function)
        read, every = _names_in(function.__code__)
        named = {} if library else {name: source[name] for name in source.keys() & read}
        contents = {}
        for place, cell in enumerate(function.__closure__ or ()):
            with suppress(ValueError):  # the cell's variable has no value yet
                contents[place] = cell.cell_contents
        for value in (*named.values(), *contents.values()) if every & {"append", "add"} else ():
            if type(value) in (list, set) and not value:  # the user's record of the calls
                self.share(value)
        if others := source if every & EVALUATORS and not library else {}:  # it may read any global
            self.share(others)
        # After `import package.part`, the function reads only the name `package`.
        modules = [each for each in named.values() if isinstance(each, ModuleType)]
        for module in modules:  # the list grows, for the parts of parts
            parts = (sys.modules.get(f"{module.__name__}.{name}") for name in every)
            modules += [part for part in parts if part is not None and part not in modules]
        attributes = {name: getattr(function, name) for name in (*FUNCTION_STATE, "__module__")}
        namespace = self.namespaces.setdefault(id(source), {})
        blank = marshal.dumps(function.__code__), library or namespace, function.__closure__
        # The state is set afterwards, since it may refer back to the function.
        state = named, others, contents, attributes, modules
        return _blank_function, blank, state, None, None, _fill_function


class _Copier(_Pickler):
    """Stores only what may hold data. The rest stays in memory, as do the copies of arrays."""

    def __init__(self) -> None:
        super().__init__()
        self.originals: list[object] = []  # kept alive, so that no id is used twice

    def share(self, value: object) -> None:
        self.outside[id(value)] = value

    def persistent_id(self, value: Any) -> int | None:
        if type(value) in (float, int, str, bytes, CellType, MethodType):
            return None
        if id(value) not in self.outside:
            kept = value
            with suppress(Exception):  # what refuses to be copied is shared
                if _is_array(value):
                    kept = _copy_array(value)
                elif _holds_data(value):
                    return None
            self.originals.append(value)
            self.outside[id(value)] = kept
        return id(value)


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
    if kind in (list, tuple, dict, set) or _is_users_function(value):
        return True
    if isinstance(value, BuiltinMethodType):  # such as weights.dot
        return _is_array(value.__self__) or isinstance(value.__self__, CONTAINERS)
    is_data = isinstance(value, CONTAINERS) or kind.__module__.startswith(DATA_LIBRARIES)
    # A copy's finalizer would close resources that the original still uses.
    if _is_ours(value) or hasattr(kind, "__del__") or not (is_data or _is_users_object(value)):
        return False
    value.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
    return copy.copy(value) is not value  # a member of an Enum is its own copy


def _bind(function: Callable[..., object], owner: object) -> MethodType:
    return MethodType(function, owner)


def _empty_cell() -> CellType:
    return CellType()


def _blank_function(code: bytes, home: Any, closure: tuple[CellType, ...] | None) -> FunctionType:
    namespace = vars(home) if isinstance(home, ModuleType) else home
    namespace.setdefault("__builtins__", builtins)
    return FunctionType(marshal.loads(code), namespace, closure=closure)


def _fill_function(function: Any, state: tuple[Any, ...]) -> None:
    named, others, contents, attributes, _imported = state
    function.__globals__.update(others | function.__globals__ | named if others else named)
    for place, content in contents.items():
        function.__closure__[place].cell_contents = content
    for name, attribute in attributes.items():
        setattr(function, name, attribute)


class _Unpickler(pickle.Unpickler):
    outside: dict[int, object]

    def persistent_load(self, key: int) -> object:
        return self.outside[key]


def _loads(pickled: bytes, outside: dict[int, object]) -> Any:
    unpickler = _Unpickler(io.BytesIO(pickled))
    unpickler.outside = outside
    return unpickler.load()


def _received(pickled: bytes, classes: dict[int, object], magic: bytes | None) -> Snapshot[object]:
    if magic not in (None, MAGIC_NUMBER):
        raise pickle.UnpicklingError(
            "this pickle holds a function compiled by another version of Python; load it with "
            "that version, or fit the model again"
        )
    return Snapshot(_loads(pickled, classes))
