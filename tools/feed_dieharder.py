"""Writes random words to standard output, for a test battery to read.

python tools/feed_dieharder.py stream | dieharder -g 200 -a
"""

import argparse
import itertools
import signal
import sys
from collections.abc import Iterator

import numpy as np

from posterity._kernels.random.stream import key_from
from posterity._typing import Array

NEIGHBOURS = 16
LENGTH = 2**12


def stream() -> Iterator[Array]:
    """Eight lanes interleaved, segment after segment, as one call of `sample` uses them."""
    key = key_from(0)
    for segment in itertools.count():
        yield key.words(segment, 2**18)


def seeds() -> Iterator[Array]:
    """The starts of the streams of consecutive seeds, word by word in turn."""
    for first in itertools.count(step=NEIGHBOURS):
        yield np.stack([key_from(first + i).words(0, LENGTH) for i in range(NEIGHBOURS)], -1)


def blocks() -> Iterator[Array]:
    """The same for one seed's consecutive segments, and its consecutive Monte Carlo blocks."""
    key = key_from(0)
    for first in itertools.count(step=NEIGHBOURS // 2):
        numbers = range(first, first + NEIGHBOURS // 2)
        segments = [key.words(number, LENGTH) for number in numbers]
        yield np.stack(segments + [key.child(number).words(0, LENGTH) for number in numbers], -1)


if __name__ == "__main__":
    sources = {source.__name__: source for source in (stream, seeds, blocks)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", choices=sources)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # end quietly when the reader does
    for words in sources[parser.parse_args().source]():
        sys.stdout.buffer.write(words.data)
