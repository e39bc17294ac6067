"""Writes laws as the arms of the compiled sweep."""

import numpy as np

from ...graph import bijectors
from ...graph.bijectors import EXPIT, Affine, Chain, Curve, every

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
