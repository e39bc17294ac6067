"""Copies of a user's functions and arguments that later changes cannot reach.

Fits and `po.apply` call a user's function long after they were given it. By then a loop may have
rebound a variable that the function reads, or refilled an array.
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
from collections import deque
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
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

T = TypeVar("T")

IMMUTABLE = frozenset({float, int, bool, complex, str, bytes, type(None), np.float64, np.int64})
MODULE_NAMES = ("__name__", "__package__", "__file__")
# Calls that look up globals named in a string, as Python, pandas and numexpr spell them.
EVALUATORS = frozenset({"eval", "exec", "globals", "query", "evaluate"})
FUNCTION_STATE = ("__defaults__", "__kwdefaults__", "__dict__", "__name__", "__qualname__")


class Snapshot(Generic[T]):
    """`value` is a copy of a callable or an argument, and of all the data that it can reach.

    Copied are arrays, tables and containers; a function's closure, defaults and the globals that
    it names; and in the same way the user's helper functions, partials, bound methods and objects.
    Modules, classes, Variables, the functions and objects of installed libraries, and whatever
    cannot be copied stay shared. A Snapshot pickles whenever the original does.
    """

    def __init__(self, original: T) -> None:
        copier = _Copier()
        self._original = original
        self.value: T = copier.copy(_with_method_exposed(original))
        self._functions = copier.functions

    def __call__(self: "Snapshot[Callable[..., Any]]", *arguments: object) -> Any:
        return self.value(*arguments)

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[object, ...]]:
        if not self._functions:
            return Snapshot, (portable(self.value),)
        # Pickle would store a function by name, and so lose the data that the copy holds.
        stream = io.BytesIO()
        pickler = _Pickler(stream, self._functions)
        try:
            pickler.dump(self.value)
        except Exception:  # it names a lock or the like, which the receiver's module must supply
            return Snapshot, (self._original,)
        return _load, (MAGIC_NUMBER, stream.getvalue(), pickler.classes)


def _with_method_exposed(value: Any) -> Any:
    """A callable object as its bound `__call__`, so that the globals of that method are copied."""
    if callable(value) and _is_users_object(value):
        method = value.__call__
        return method if isinstance(method, MethodType) else value
    return value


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
    kind = type(value)
    # A copy's finalizer would close resources that the original still uses.
    return not (
        _is_library(kind.__module__)
        or isinstance(value, type)
        or hasattr(kind, "__del__")
        or _is_ours(value)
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
    return frozenset(read), frozenset(every)


class _Copier:
    """A deep copy that enters functions, keeps cycles, and shares what it cannot copy."""

    def __init__(self) -> None:
        self.functions: set[FunctionType] = set()  # the copies
        self._copies: dict[int, Any] = {}
        self._originals: list[object] = []  # kept alive, so that no id is used twice

    def copy(self, value: Any) -> Any:
        if type(value) in IMMUTABLE or isinstance(value, type | ModuleType):
            return value
        if id(value) not in self._copies:
            try:
                self._remember(value, self._copy_new(value))
            except Exception:  # a foreign object may refuse to be copied in any way that it likes
                self._remember(value, value)
        return self._copies[id(value)]

    def _remember(self, original: object, copied: T) -> T:
        self._originals.append(original)
        self._copies[id(original)] = copied
        return copied

    def _copy_new(self, value: Any) -> Any:
        if isinstance(value, FunctionType):
            return self._copy_function(value)
        if isinstance(value, MethodType):
            return MethodType(self.copy(value.__func__), self.copy(value.__self__))
        if isinstance(value, BuiltinMethodType):  # such as weights.dot
            owner = self.copy(value.__self__)
            return value if owner is value.__self__ else getattr(owner, value.__name__)
        if isinstance(value, partial):
            return partial(
                self.copy(value.func), *self.copy(value.args), **self.copy(value.keywords)
            )
        if isinstance(value, tuple):
            return tuple.__new__(type(value), map(self.copy, value))
        if _is_ours(value) or (isinstance(value, np.memmap) and not value.flags.writeable):
            return value
        if isinstance(value, list | dict | deque | SimpleNamespace | np.vectorize):
            return self._copy_parts(value)
        if type(value).__module__.startswith(("polars.", "pyarrow.")):
            return pickle.loads(pickle.dumps(value))  # their copies share a NumPy array's memory
        # Arrays and tables of any library, sparse matrices, and flat containers.
        if any(hasattr(type(value), name) for name in ("__array__", "toarray")):
            return copy.deepcopy(value)
        if _is_users_object(value):
            return self._copy_parts(value)
        is_container = isinstance(value, set | MutableSequence)
        return copy.deepcopy(value) if is_container else value

    def _copy_parts(self, value: Any) -> Any:
        """A shallow copy, whose items and attributes are then replaced by their copies."""
        copied = self._remember(value, copy.copy(value))
        if copied is value:  # a singleton, such as a member of an Enum
            return value
        if isinstance(value, list | dict | deque):
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                copied[key] = self.copy(item)
        attributes = getattr(copied, "__dict__", {})
        attributes.update({name: self.copy(item) for name, item in attributes.items()})
        for kind in type(value).__mro__:
            for slot in vars(kind).values() if "__slots__" in vars(kind) else ():
                if isinstance(slot, MemberDescriptorType) and hasattr(value, slot.__name__):
                    slot.__set__(copied, self.copy(slot.__get__(value)))
        if isinstance(value, np.vectorize):
            attributes["_ufunc"] = {}  # its cache, which calls the original function
        return copied

    def _copy_function(self, function: FunctionType) -> FunctionType:
        source, cells = function.__globals__, function.__closure__ or ()
        in_library = _is_library(source.get("__name__"))
        # A library's decorator or factory can return a closure over the user's function or data.
        if in_library and _is_library(function.__module__) and "<" not in function.__qualname__:
            return function
        # Functions that share a module or a cell go on sharing its copy.
        namespace = self._shared(source, dict)
        closure = tuple(self._shared(cell, CellType) for cell in cells)
        namespace["__builtins__"] = source.get("__builtins__", builtins)
        copied = FunctionType(function.__code__, namespace, closure=closure)
        self.functions.add(self._remember(function, copied))
        read, every = _names_in(function.__code__)

        def capture(value: object) -> object:
            # An empty list that the function appends to is the user's record of its calls.
            is_record = type(value) in (list, set) and not value and every & {"append", "add"}
            return value if is_record else self.copy(value)

        if every & EVALUATORS:  # it may read any global
            namespace.update(source | namespace)
        for name in source.keys() & {*read, *MODULE_NAMES}:
            namespace[name] = source[name] if in_library else capture(source[name])
        for cell, original in zip(closure, cells, strict=True):
            with suppress(ValueError):  # the cell's variable has no value yet
                cell.cell_contents = capture(original.cell_contents)
        for name in FUNCTION_STATE:
            setattr(copied, name, self.copy(getattr(function, name)))
        copied.__module__ = function.__module__
        return copied

    def _shared(self, original: object, empty: Callable[[], T]) -> T:
        if id(original) not in self._copies:
            self._remember(original, empty())
        shared: T = self._copies[id(original)]
        return shared


class _Named(NamedTuple):
    module: str
    name: str

    def __reduce__(self) -> tuple[Any, ...]:
        return resolve_name, (f"{self.module}:{self.name}",)


def portable(value: object) -> object:
    """`value`, or for a ufunc a stand-in that unpickles as it.

    Most ufuncs do not know their module, so pickle would probe every module that is loaded.
    """
    if isinstance(value, np.ufunc):
        name = value.__name__
        kernels = [each for each in list(sys.modules) if each.startswith("posterity._kernels.")]
        for module in ("numpy", "scipy.special", *kernels):
            if vars(sys.modules[module]).get(name) is value:
                return _Named(module, name)
    return value


class _Pickler(pickle.Pickler):
    """Stores the copied functions by value, and leaves classes to the pickler that called it."""

    def __init__(self, stream: io.BytesIO, functions: set[FunctionType]) -> None:
        super().__init__(stream, pickle.HIGHEST_PROTOCOL)
        self.functions = functions
        self.classes: list[type] = []

    def persistent_id(self, value: object) -> int | None:
        # Dask's pickler, for one, can send a class of `__main__`, which this one cannot.
        if isinstance(value, type) and value.__module__ == "__main__":
            self.classes.append(value)
            return len(self.classes) - 1
        return None

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            return import_module, (value.__name__,)
        if isinstance(named := portable(value), _Named):
            return named.__reduce__()
        if isinstance(value, MethodType):
            return _bind, (value.__func__, value.__self__)
        if not (isinstance(value, FunctionType) and value in self.functions):
            return NotImplemented
        read, every = _names_in(value.__code__)
        if every & EVALUATORS:
            raise pickle.PicklingError("the globals that this function needs are not known")
        namespace = value.__globals__
        needed = {name: namespace[name] for name in namespace.keys() & {*read, *MODULE_NAMES}}
        # After `import package.part`, the function reads only the name `package`.
        modules = [each for each in needed.values() if isinstance(each, ModuleType)]
        for module in modules:  # the list grows, for the parts of parts
            parts = (sys.modules.get(f"{module.__name__}.{name}") for name in every)
            modules += [part for part in parts if part is not None and part not in modules]
        state = (
            needed,
            [cell.cell_contents for cell in value.__closure__ or ()],
            [getattr(value, name) for name in FUNCTION_STATE],
            modules,
        )
        # The state is set afterwards, since it may refer back to the function.
        return _blank_function, (marshal.dumps(value.__code__),), state, None, None, _fill_function


def _bind(function: Callable[..., object], owner: object) -> MethodType:
    return MethodType(function, owner)


def _blank_function(marshalled: bytes) -> FunctionType:
    code = marshal.loads(marshalled)
    closure = tuple(CellType() for _ in code.co_freevars)
    return FunctionType(code, {"__builtins__": builtins}, closure=closure)


def _fill_function(function: FunctionType, state: tuple[Any, ...]) -> None:
    named, contents, attributes, _imported = state
    function.__globals__.update(named)
    function.__module__ = named.get("__name__")
    for cell, content in zip(function.__closure__ or (), contents, strict=True):
        cell.cell_contents = content
    for name, attribute in zip(FUNCTION_STATE, attributes, strict=True):
        setattr(function, name, attribute)


def _load(magic: bytes, pickled: bytes, classes: list[type]) -> Snapshot[object]:
    if magic != MAGIC_NUMBER:
        raise pickle.UnpicklingError(
            "this pickle holds a function compiled by another version of Python; load it with "
            "that version, or fit the model again"
        )

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, place: int) -> type:
            return classes[place]

    return Snapshot(Unpickler(io.BytesIO(pickled)).load())
