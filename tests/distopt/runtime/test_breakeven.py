import pytest
from hypothesis import given
from hypothesis import strategies as st

from distopt.runtime import Effort, break_even

efforts = st.builds(Effort, st.integers(0, 6), st.integers(0, 6))
TIMES = [0.013 * 1.5**power for power in range(20)]


def claims(answer, seconds):
    if answer.verdict in ("above", "below"):
        return (seconds > answer.seconds) == (answer.verdict == "above")
    return answer.verdict == "always"


def quicker(a, b, seconds):
    return seconds * a.rounds + a.algorithm_seconds < seconds * b.rounds + b.algorithm_seconds


@given(efforts, efforts)
def test_the_verdict_agrees_with_timing_both(a, b):
    answer = break_even(a, b)
    assert [claims(answer, t) for t in TIMES] == [quicker(a, b, t) for t in TIMES]


@given(efforts, efforts, efforts)
def test_a_win_over_a_miss_holds_however_the_miss_would_have_ended(a, b, rest):
    answer = break_even(a, Effort(b.rounds, b.algorithm_seconds, reached=False))
    ended = Effort(b.rounds + rest.rounds, b.algorithm_seconds + rest.algorithm_seconds)
    assert answer.verdict in ("always", "above", "unknown")
    assert all(quicker(a, ended, t) for t in TIMES if claims(answer, t))


@pytest.mark.parametrize(
    ("a", "b", "words"),
    [
        (Effort(20, 3), Effort(120, 1), "above 20 ms"),
        (Effort(120, 1), Effort(20, 31), "only below 0.3 s"),
        (Effort(20, 3), Effort(120, 1, False), "above 20 ms or less"),
        (Effort(20, 1), Effort(120, 3), "always"),
        (Effort(120, 3, False), Effort(20, 1), "never"),
        (Effort(20, 1, False), Effort(120, 3), "unknown"),
        (Effort(20, 1, False), Effort(120, 3, False), "unknown"),
    ],
)
def test_words(a, b, words):
    assert str(break_even(a, b)) == words


def test_a_miss_is_never_dropped_from_the_median():
    miss = Effort(1, 1, reached=False)
    assert Effort.median([Effort(10, 2), Effort(30, 4), miss]) == Effort(30, 4)
    assert not Effort.median([Effort(10, 2), miss]).reached
