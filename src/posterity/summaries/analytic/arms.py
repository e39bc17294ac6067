"""Writes laws as the arms of the compiled sweep, and finds the chance that one exceeds another."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.special import logit

from ..._kernels.integrate.contest import exceeds
from ..._kernels.integrate.panels import rule
from ..._typing import Numbers, Shape
from ...graph import bijectors
from ...graph.batches import flatten
from ...graph.bijectors import EXPIT, Affine, Chain, Curve, every
from ...graph.law import Law, Measured
from .mapped import Mapped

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


def _placement(
    family: int, law: Law, below: Numbers, stretch: Numbers, above: Numbers = 0.0
) -> tuple[Numbers, ...]:
    """An arm's last five fields: its place on the axis, and its mass beyond either end."""
    unconstrain = np.log if family == GAMMA else logit
    under = 0.0 if family == STUDENT or every(below == 0) else law.tail(unconstrain(below), False)
    over = 0.0 if every(above == 0) else law.tail(-logit(above), True)
    return below, stretch, above, under, over


def compiled_crossing(core: Law, bound: Mapped, upper: bool, shape: Shape) -> Measured | None:
    """P(core > bound) if `upper`, or None unless they are X and scale Y + shift in one family."""
    ours, theirs = core.standard_form(), bound.base.standard_form()
    if ours is None or theirs is None or ours[0] != theirs[0]:
        return None
    family = FAMILIES[ours[0]]
    scale: Numbers
    shift: Numbers
    curves, (power, log_scale) = bijectors.split_affine(bound.chain)
    if family == GAMMA and not curves and every(power == 1):  # two rates, the usual question
        scale, shift = np.exp(log_scale), 0.0
    elif affine := as_affine(bijectors.extend(bound.chain, STANDARD[family]), family):
        scale, shift = affine
    else:
        return None
    # For gammas and betas the axis covers the values that both arms can take.
    x_below, y_below = shift * (shift > 0), -shift * (shift < 0) / scale
    x: tuple[Any, ...]
    y: tuple[Any, ...]
    if family == STUDENT:  # the narrower arm sits at 0, where the axis has the most digits
        origin = shift * (np.abs(scale) < 1)
        x, y = (-origin, 1.0), (shift - origin, np.abs(scale))
    elif family == GAMMA:
        x, y = (x_below, 1 + ours[1]), (y_below, (1 + ours[1]) / scale)
    else:
        excess, width = (scale - 1) + shift, np.minimum(1.0, scale + shift) - x_below
        x = x_below, width, -excess * (excess < 0)
        y = y_below, width / scale, excess * (excess > 0) / scale
    first = ours[1:] + _placement(family, core, *x)
    second = theirs[1:] + _placement(family, bound.base, *y)
    fields = first + second if upper else second + first
    if not shape:
        value, error, nodes = exceeds(family, rule(), np.array(fields).reshape(2, 7, 1)).flat
        return Measured(value, error, int(nodes))
    value, error, nodes = exceeds(family, rule(), flatten(shape, *fields).reshape(2, 7, -1))
    return Measured(value.reshape(shape), error.reshape(shape), int(nodes.sum()))
