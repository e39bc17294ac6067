"""Arms of one family, as the vectorised sweep of csrc/integrate/contest.pyx takes them.

Arrays here have the arms on the first axis and the experiments on the second. Laws come in a list,
with either one for each arm or one for all of them, and broadcast to those shapes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._kernels.integrate import contest
from ..._kernels.laws.laws import gauss_rule
from ..._kernels.threads import map_on_threads
from ..._typing import Array, Floats
from ...graph import bijectors
from ...graph.bijectors import EXPIT, Affine, Chain, Curve, every
from ...graph.law import Law
from .mapped import unconstrained

ARMS_AT_ONCE = 2**13  # a few milliseconds of the kernel's work, which repays a thread
PROMISED_ERROR = 1e-9  # of a probability, apart from the error of the arms' own tails
STUDENT, GAMMA, BETA = range(3)  # the kernel's families
FAMILIES = {"student_t": STUDENT, "log_gamma": GAMMA, "logit_beta": BETA}
# The map from each family's unconstrained law to its standard variable.
STANDARD: dict[int, Chain] = {STUDENT: (), GAMMA: (Curve.EXP,), BETA: EXPIT}


def as_affine(chain: Chain, family: int) -> Affine | None:
    """The affine map of the family's standard variable that equals `chain`, if there is one."""
    inner, outer = bijectors.split_affine(chain)
    if family != STUDENT and inner != STANDARD[family] and inner[-1:] == (Curve.EXP,):
        logs, (power, log_scale) = bijectors.split_affine(inner[:-1])
        if every(power == 1):
            inner, outer = (*logs, Curve.EXP), Affine(outer.scale * np.exp(log_scale), outer.shift)
    matches = len(inner) == len(STANDARD[family]) and inner == STANDARD[family]
    return outer if matches and (family == STUDENT or every(outer.scale > 0)) else None


class Contest(NamedTuple):
    best: Floats  # each arm's probability of being best
    error: Floats  # of any of those, or inf if the quadrature did not converge
    regret: Floats  # the expected loss from choosing the leader, the arm with the best mean
    regret_error: Floats


def contest_in_family(
    laws: Sequence[Law], gaps: Floats, present: Array, highest: bool, workers: int | None
) -> Contest | None:
    """None unless the arms are of one family. `gaps` are their means' distances from the best."""
    # The fields are the two shapes, `below`, `stretch`, `above`, and whether the arm is present.
    table, families = np.zeros((len(present), 6, present.shape[1])), set()
    blocks = table.reshape(len(laws), len(table) // len(laws), *table.shape[1:])
    for block, law in zip(blocks, map(unconstrained, laws), strict=True):
        form = law.base.standard_form()
        affine = form and as_affine(law.chain, FAMILIES[form[0]])
        if not (form and affine):
            return None
        families.add(FAMILIES[form[0]])
        block[:, 0], block[:, 1], block[:, 2] = *form[1:], affine.shift
        block[:, 3] = np.abs(affine.scale)
    family, shift, scale = families.pop(), table[:, 2], table[:, 3]
    unit, table[:, 5] = scale[0].copy(), present
    if families or (family != STUDENT and np.any(shift != shift[0])):
        return None
    if family == BETA and np.any(scale != unit):
        return None
    # The axis has the most digits near 0, so the leader or the first arm's mode is put there.
    if family == STUDENT:
        side = 1 if highest else -1
        leader = side * np.where(present, side * shift, -np.inf).max(axis=0)
        shift[...], scale[...] = (shift - leader) / unit, scale / unit
    else:
        unit *= np.maximum(table[0, 0], 1.0) if family == GAMMA else 1.0
        shift[...], scale[...] = 0.0, unit / scale

    def run(first: int) -> Floats:
        piece = np.ascontiguousarray(table[..., first : first + stride])
        return contest.best(family, gauss_rule(), piece, highest)

    stride = max(8, ARMS_AT_ONCE // len(table))
    results = np.hstack(list(map_on_threads(run, range(0, max(len(unit), 1), stride), workers)))
    # The lift is the mean of the best arm's distance beyond its own mean.
    best, (error, lift, lift_error) = results[:-3], results[-3:]
    return Contest(
        best,
        np.where(error <= PROMISED_ERROR, error, np.inf),
        unit * lift - (gaps * best).sum(axis=0),
        unit * lift_error + error * gaps.max(axis=0),
    )
