import subprocess
import sys


def test_import(race):
    def importing(names):
        return lambda: subprocess.call([sys.executable, "-c", f"import {names}"])

    rivals = {"NumPy and scipy.special": (importing("numpy, scipy.special"), round(1 / 1.3, 2))}
    race(
        "start Python and import",
        importing("posterity"),
        rivals,
        lambda ours, theirs: ours == theirs == 0,
    )
