"""Copies and pickles, which decide what counts as the same random quantity."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any, TypeVar, cast
from weakref import WeakValueDictionary, ref

import numpy as np

from .._snapshot import portable
from .passes import ancestry, rebuild

if TYPE_CHECKING:
    from .variable import Variable

V = TypeVar("V", bound="Variable")

# A Variable gets a token when it is first pickled. Unpickling a token that this process knows
# gives that very Variable, so sameness survives even separate pickles.
_BY_TOKEN: WeakValueDictionary[bytes, Variable] = WeakValueDictionary()
# A forked child and its parent must agree on the tokens of the random nodes that both hold, so
# those that have none yet get one just before a fork. A WeakSet would be three times as slow.
_NEW_SINCE_FORK: set[ref[Variable]] = set()


def keep_through_fork(node: Variable) -> None:
    _NEW_SINCE_FORK.add(ref(node, _NEW_SINCE_FORK.discard))


def _give_token(node: Variable) -> None:
    _BY_TOKEN[vars(node).setdefault("_token", os.urandom(16))] = node


def the_only(node: Variable, owner: Variable) -> Variable:
    """`node` as the one quantity that belongs to `owner`, in whichever process it is first made."""
    _give_token(owner)
    token = vars(node)["_token"] = vars(owner)["_token"] + b"'s"
    return _BY_TOKEN.setdefault(token, node)


def _before_fork() -> None:
    for reference in _NEW_SINCE_FORK.copy():  # since other threads may go on adding
        _NEW_SINCE_FORK.discard(reference)
        if (node := reference()) is not None and "_token" not in vars(node):
            _give_token(node)


os.register_at_fork(before=_before_fork)


def substitute(variable: V, replacements: dict[Variable, Variable]) -> V:
    """A copy in which these ancestors are replaced, and all the others are fresh."""
    (copy,) = rebuild([variable], lambda node, new: node.replaced(parents=new), replacements)
    return cast(V, copy)


def independent_copy(variable: V) -> V:
    if deferred := [node for node in ancestry((variable,)) if node.is_deferred]:
        variable = cast(V, deferred[0].resolve([variable])[0])
    if any(node.is_stored for node in ancestry((variable,))):
        raise ValueError(
            "this rests on one set of draws (an array, or a fit by sampling), so has no "
            "independent copy; fit again with another rng, or give each half of an array its own "
            "po.Draws"
        )
    return substitute(variable, {})


class _Record:
    """One node in a pickle. It lives while a pickler holds it, so that it is stored only once."""

    def __init__(self, node: Variable) -> None:
        _give_token(node)
        self.node, self.parents = node, tuple([_RECORDS[id(parent)] for parent in node.parents])

    def __reduce__(self) -> tuple[object, ...]:
        state = {
            name: portable(value) if isinstance(value, np.ufunc) else value
            for name, value in vars(self.node).items()
        }
        return _restore, (type(self.node), state | {"parents": self.parents})


_RECORDS: WeakValueDictionary[int, _Record] = WeakValueDictionary()


def reduce(variable: Variable) -> tuple[object, ...]:
    """A list of the whole ancestry, parents first, so that depth does not exhaust the stack."""
    records = [
        _RECORDS.get(id(node)) or _RECORDS.setdefault(id(node), _Record(node))
        for node in ancestry((variable,))
    ]
    return list.pop, (records,)


def _restore(kind: type[Variable], state: dict[str, Any]) -> Variable:
    node = kind.__new__(kind)
    vars(node).update(state)
    return _BY_TOKEN.setdefault(state["_token"], node)
