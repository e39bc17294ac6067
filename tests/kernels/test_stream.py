"""Keys, and the raw words of their streams."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats

from posterity._kernels.random.stream import Key, key_from
from tests.kernels.goodness import ALPHA, fit

WORD = 2**64


def split_mix(word):
    word %= WORD
    word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9 % WORD
    word = (word ^ word >> 27) * 0x94D049BB133111EB % WORD
    return word ^ word >> 31


def first_word(rng):
    return int(key_from(rng).words(0, 1)[0])


@pytest.mark.parametrize(("low", "high", "block"), [(0, 0, 0), (1, 2, 3), (WORD - 1, 5, 2**40)])
def test_each_lane_is_numpys_sfc64(low, high, block):
    lanes = Key(low, high).words(block, 8000).reshape(-1, 8).T
    for lane, words in enumerate(lanes):
        a = split_mix(low ^ split_mix(high + (8 * block + lane + 1) * 0x9E3779B97F4A7C15))
        b = split_mix(a + high)
        reference = np.random.SFC64()
        state = np.array([a, b, split_mix(b + low), 1], dtype=np.uint64)
        reference.state = reference.state | {"state": {"state": state}}
        np.testing.assert_array_equal(words, reference.random_raw(1000))


@pytest.mark.parametrize(
    "start",
    [
        pytest.param(lambda i: Key(i, 0).words(0, 24), id="low"),
        pytest.param(lambda i: Key(0, i).words(0, 24), id="high"),
        pytest.param(lambda i: Key(0, 0).words(i, 24), id="block"),
        pytest.param(lambda i: Key(0, 0).child(i).words(0, 24), id="child"),
        pytest.param(lambda i: Key(0, 0).child(i // 64).child(i % 64).words(0, 24), id="cousin"),
    ],
)
def test_neighbouring_streams_are_unrelated_from_their_first_word(start):
    words = np.array([start(i) for i in range(4097)])
    assert len(np.unique(words)) == words.size
    flips = np.bitwise_count(words[1:] ^ words[:-1])
    assert fit(flips, stats.binom(64, 0.5)) > ALPHA


def test_a_key_comes_from_anything_that_numpy_accepts():
    spellings = [7, [7], np.random.SeedSequence(7), np.random.PCG64(7), np.random.default_rng(7)]
    assert len({first_word(rng) for rng in [*spellings, key_from(7)]}) == 1
    assert first_word(None) != first_word(None)
    with pytest.raises(TypeError):
        key_from("seven")


def test_a_key_survives_pickling():
    key = key_from(1).child(2)
    assert first_word(pickle.loads(pickle.dumps(key))) == first_word(key)


def test_threads_that_share_a_generator_each_get_their_own_key():
    serial, shared = np.random.default_rng(1), np.random.default_rng(1)
    with ThreadPoolExecutor(8) as pool:
        words = list(pool.map(first_word, [shared] * 2000))
    assert sorted(words) == sorted(first_word(serial) for _ in range(2000))
