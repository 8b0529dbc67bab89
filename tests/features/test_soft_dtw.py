import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp

import periop
from benchmarks.soft_dtw import map_traces
from periop import InputError, soft_dtw_matrix
from periop.features.soft_dtw import barycenter, stretched


def walks(count, seed=0, shortest=1, longest=60):
    random = np.random.default_rng(seed)
    lengths = random.integers(shortest, longest + 1, count)
    return [80 + random.normal(0, 5, length).cumsum() for length in lengths]


def path_costs(x, y):
    """The cost of every alignment."""
    if not len(x) or not len(y):
        return [] if len(x) + len(y) else [0.0]
    shorter = (x[:-1], y), (x, y[:-1]), (x[:-1], y[:-1])
    return [cost + (x[-1] - y[-1]) ** 2 for pair in shorter for cost in path_costs(*pair)]


def tslearn_matrix(series, others, gamma):
    from tslearn.metrics import SoftDTW

    return np.array(
        [[SoftDTW(np.subtract.outer(x, y) ** 2, gamma).compute() for y in others] for x in series]
    )


short = st.lists(st.floats(-50, 50), min_size=1, max_size=5)


@given(short, short, st.floats(0.01, 10))
def test_it_is_the_soft_minimum_over_all_alignments(x, y, gamma):
    expected = -gamma * logsumexp(-np.array(path_costs(x, y)) / gamma)
    assert soft_dtw_matrix([x], [y], gamma)[0, 0] == pytest.approx(expected, rel=1e-5, abs=1e-4)


@pytest.mark.parametrize("gamma", [0.01, 0.1, 1, 10])
@pytest.mark.parametrize("z_scores", [False, True])
def test_real_traces_match_tslearn(real_data, gamma, z_scores):
    traces = map_traces(real_data, 12)
    traces = [(x - x.mean()) / x.std() for x in traces] if z_scores else traces
    expected = tslearn_matrix(traces, traces, gamma)
    error = np.abs(soft_dtw_matrix(traces, gamma=gamma) - expected).max()
    assert error < 1e-5 * np.abs(expected).max()


def test_divergence_long_series_and_large_offsets_match_tslearn():
    series, others = ([x + 1e7 for x in walks(2, seed, 900, 1200)] for seed in (0, 1))
    own = [np.array([tslearn_matrix([x], [x], 2)[0, 0] for x in side]) for side in (series, others)]
    expected = tslearn_matrix(series, others, 2) - np.add.outer(*own) / 2
    found = soft_dtw_matrix(series, others, 2, divergence=True)
    np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_a_trace_does_not_diverge_from_itself_and_gaps_give_finite_values():
    traces = [walks(1, length, length, length)[0] for length in (98, 99, 100)]
    traces[1][40:48] = np.nan
    assert np.isfinite(soft_dtw_matrix(traces)).all()
    for others in (None, traces):
        matrix = soft_dtw_matrix(traces, others, divergence=True)
        assert (np.diag(matrix) == 0).all()
        assert (matrix[~np.eye(3, dtype=bool)] > 0).all()
    closed = np.delete(traces[1], range(40, 48))
    assert soft_dtw_matrix([traces[1]], [closed], divergence=True)[0, 0] == 0


def test_a_result_does_not_depend_on_the_other_rows():
    series = walks(301, longest=20)  # several jobs, and a last tile that is not full
    whole = soft_dtw_matrix(series, series)
    assert (whole[[7, 300]] == soft_dtw_matrix([series[7], series[300]], series)).all()
    square = soft_dtw_matrix(series)
    assert (square == square.T).all()
    np.testing.assert_allclose(square, whole, rtol=1e-5, atol=1e-4)
    assert soft_dtw_matrix([], series).shape == (0, 301)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[1, 2]], None, 0), "gamma must be"),
        (([[1, 2]], None, np.nan), "gamma must be"),
        (([1, 2],), "list of 1-D arrays"),
        (([[1]], [[1], [np.nan]]), r"others\[1\] has no values"),
        (([[1, np.inf]],), "infinite"),
        (([["high"]],), "of numbers"),
        (([[0, 1e200]],), "too far apart"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        periop.soft_dtw_matrix(*arguments)


def test_a_barycenter_keeps_a_dip_that_the_plain_mean_blurs():
    dips = [80 - 30 * np.exp(-(((np.arange(40 + at) - at) / 3) ** 2)) for at in range(10, 30, 2)]
    center = barycenter(dips, 1.0)
    mean = stretched(dips, len(center)).mean(axis=0)
    assert center.min() < (50 + mean.min()) / 2  # each dip reaches 50
    near, far = soft_dtw_matrix([center, mean], dips, divergence=True).sum(axis=1)
    assert near < far / 5
