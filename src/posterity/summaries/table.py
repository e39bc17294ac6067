"""A table of summaries."""

from __future__ import annotations

import html
import math
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from .._inputs import scalar
from .._kernels.random.stream import key_from
from .._labels import axes_of
from .._typing import Floats, Rng
from ..errors import ComputationError, holding_warnings, subscript, warn
from ..estimate import Estimate, format_with_error
from ..graph import Variable
from .arguments import Method, Quantity, is_fit, named_quantities, settings
from .intervals import equal_tails
from .routes import Subject, condition_of

if TYPE_CHECKING:
    import pandas as pd

DIGITS = 5
MOST_ROWS = 40


def _cell(value: float, error: float, spread: float) -> str:
    """Enough digits to resolve the row's spread, and the error if it would show in them."""
    digits = DIGITS
    if 0 < spread < abs(value) < math.inf:
        digits = min(max(DIGITS, 3 + math.ceil(math.log10(abs(value)) - math.log10(spread))), 15)
    if error > max(abs(value), spread if math.isfinite(spread) else 0.0) * 10.0 ** -(digits + 1):
        return format_with_error(value, error)
    return f"{0.0 if abs(value) <= error else value:.{digits}g}"


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """Means, standard deviations and quantiles, one row for each quantity.

    ``summary["mean"]`` is a column, as an Estimate. A printed number shows its error where that
    affects the digits shown.

    Attributes
    ----------
    names : tuple of str
    columns : dict of Estimate
    methods : tuple of str
        How each row was computed.
    """

    names: tuple[str, ...]
    columns: dict[str, Estimate]
    methods: tuple[str, ...]

    def __getitem__(self, column: str) -> Estimate:
        if column not in self.columns:
            raise KeyError(f"{column!r} is not among the columns, {list(self.columns)}")
        return self.columns[column]

    def to_pandas(self) -> pd.DataFrame:
        """A DataFrame of the values, their errors (as ``"mean error"`` and so on) and methods."""
        import pandas as pd  # optional

        values = {name: column.value for name, column in self.columns.items()}
        errors = {f"{name} error": column.error for name, column in self.columns.items()}
        return pd.DataFrame({**values, **errors, "method": self.methods}, index=list(self.names))

    def _rows(self) -> list[list[str]]:
        *_, low, _, high = self.columns.values()

        def row(place: int) -> list[str]:
            spread = (float(high.value[place]) - float(low.value[place])) / 4
            cells = [_cell(c.value[place], c.error[place], spread) for c in self.columns.values()]
            method = self.methods[place].replace("laplace", "Laplace approximation")
            return [self.names[place], *cells, method]

        header, count = ["", *self.columns, "method"], len(self.names)
        if count <= MOST_ROWS:
            return [header, *map(row, range(count))]
        return [
            header,
            *map(row, range(5)),
            ["..."] * len(header),
            *map(row, range(count - 5, count)),
        ]

    def __repr__(self) -> str:
        rows = self._rows()
        first, *widths, _ = (max(map(len, column)) for column in zip(*rows, strict=True))
        return "\n".join(
            "  ".join([name.ljust(first), *map(str.rjust, cells, widths), method])
            for name, *cells, method in rows
        )

    def _repr_html_(self) -> str:
        header, *rows = ([html.escape(cell) for cell in row] for row in self._rows())
        head = "".join(f"<th>{cell}</th>" for cell in header)
        body = "".join(
            f"<tr><th>{name}</th>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"
            for name, *cells in rows
        )
        return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


def _table_of(
    subject: Subject, levels: Floats
) -> tuple[Floats, list[Estimate], list[tuple[str, str]]]:
    """Values and errors as (2, columns, entries), the Estimates, and why any are missing."""
    table = np.full((2, 2 + len(levels), subject.x.size), np.nan)
    answers: list[Estimate] = []
    causes: list[tuple[str, str]] = []
    # From the right, since the quantiles keep the draws that then serve the moments too.
    questions = [
        ("quantiles", partial(subject.quantiles, levels), table[:, 2:].mT),
        ("sd", partial(subject.moment, "std"), table[:, 1]),
        ("mean", partial(subject.moment, "mean"), table[:, 0]),
    ]
    with holding_warnings() as held:
        for label, ask, cells in questions:
            try:
                found = ask()
                cells[0].flat, cells[1].flat = found.value, found.error
                answers.insert(0, found)
            except ComputationError as error:
                held.append(str(error))
            causes[:0] = [(label, cause) for cause in held]
            held.clear()
    return table, answers, causes


@lru_cache(maxsize=16)
def _columns(prob: float) -> tuple[Floats, tuple[str, ...]]:
    """The levels of the quantiles, and the headings of all the columns."""
    low, high = equal_tails(prob)
    levels = low, 0.5, high
    return np.array(levels), ("mean", "sd", *(f"{100 * level:.10g}%" for level in levels))


def row_names(name: str, x: Variable) -> list[str]:
    """Such as ``b[age]`` where an axis has labels, and otherwise ``b[0]``."""
    axes = [range(n) if axis is None else axis for axis, n in zip(axes_of(x), x.shape, strict=True)]
    return [name + subscript(index) for index in product(*axes)]


def _estimates(
    headings: tuple[str, ...], values: Floats, errors: Floats, evaluations: int, method: str
) -> dict[str, Estimate]:
    columns = zip(headings, values, errors, strict=True)
    return {name: Estimate(value, error, method, evaluations) for name, value, error in columns}


def summary(
    *quantities: Quantity,
    prob: float = 0.95,
    given: Quantity | None = None,
    method: Method = "auto",
    draws: int | None = None,
    tol: float | None = None,
    rng: Rng = None,
    workers: int | None = None,
    progress: bool = False,
    **named: Quantity,
) -> Summary:
    """A table of the mean, the standard deviation, the median and an equal-tailed interval.

    What cannot be computed is NaN, and one warning says why.

    Parameters
    ----------
    *quantities, **named
        Variables, arrays of draws, or what holds several by name: a dict, a fit, a DataFrame, or an
        xarray Dataset or DataTree. A batch gives a row an entry.
    prob : float
        What the interval holds.
    given, method, draws, tol, rng, workers, progress
        As for `mean`.

    Examples
    --------
    >>> import posterity as po
    >>> po.summary(rate=po.Beta(14, 4))
             mean        sd     2.5%      50%    97.5%  method
    rate  0.77778  0.095377  0.56568  0.78821  0.93189  exact
    """
    levels, headings = _columns(scalar("prob", prob))
    chosen = settings(draws, rng, workers, progress, tol, None, method)
    is_plain = given is None and tol is None and method in ("auto", "quadrature")
    if is_plain and len(quantities) == 1 and not named:
        fit = quantities[0]  # one that tabulates itself needs no Variables
        if is_fit(fit) and hasattr(fit, "table") and (own := fit.table(levels)) is not None:
            columns = _estimates(headings, own[0], own[1], own[2], fit.method)
            return Summary(tuple(fit.names), columns, (fit.method,) * len(fit.names))
    # One key for all, so that the rows do not depend on their order.
    chosen = chosen._replace(rng=key_from(rng))
    given = None if given is None else condition_of(given, chosen)
    names, methods, tables, problems, evaluations = [], [], [], [], 0
    for name, x in named_quantities("po.summary", quantities, named).items():
        subject = Subject(x, chosen, given)
        x = x if x.shape == subject.x.shape else subject.x  # a batch of conditions may widen it
        table, answers, causes = _table_of(subject, levels)
        tables.append(table)
        problems += [f"{label} of {name}: {cause}" for label, cause in causes]
        names += row_names(name, x)
        methods += [", ".join({found.method: None for found in answers})] * x.size
        evaluations += sum([found.evaluations for found in answers])
    if problems:
        warn("NaN in the table. " + ". ".join(problems))
    values, errors = np.concatenate(tables, axis=2)
    overall = ", ".join(dict.fromkeys(", ".join(methods).split(", ")))
    columns = _estimates(headings, values, errors, evaluations, overall)
    return Summary(tuple(names), columns, tuple(methods))
