import multiprocessing
import pickle
import tracemalloc

import naive
import numpy as np
import pandas as pd
import pytest
from naive import column
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from kentroid import BeeColony, InputError, KMeans
from kentroid.errors import ClusteringWarning

SEARCHES = ["lloyd", "swap", BeeColony(cycles=3), BeeColony(cycles=3, moves="yuan", sample=None)]
every_search = pytest.mark.parametrize("search", SEARCHES, ids=["lloyd", "swap", "colony", "yuan"])


def fit(rows, k=None, weights=None, **settings):
    k = k or len(settings["init"])
    return KMeans(k, **{"random_state": 0} | settings).fit(rows, sample_weight=weights)


def sorted_centers(model):
    return sorted(model.cluster_centers_.ravel().tolist())


@parametrize_with_checks(
    [KMeans(n_clusters=2)],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": "random starts differ"
        for kind in ("dense", "sparse")
    },
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_the_lectures_example():
    rows = np.array([[1, 1], [2, 1], [4, 3], [5, 4]])
    model = fit(rows, init=rows[[0, 2]])
    assert model.cluster_centers_.tolist() == [[1.5, 1], [4.5, 3.5]]
    assert model.labels_.tolist() == [0, 0, 1, 1]
    assert (model.inertia_, model.n_iter_, model.converged_) == (1.5, 2, True)
    assert model.history_ == [3, 1.5, 1.5]


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.float16, np.uint8, np.int64])
def test_lloyd_follows_the_naive_reference(dtype):
    rng = np.random.default_rng(0)
    rows, weights = (rng.random((30_000, 5)) * 200).astype(dtype), rng.random(30_000)
    start = rows[:12] + rng.random((12, 5))
    model = fit(rows, weights=weights, init=start, max_iter=7, tol=0)
    expected = naive.lloyd(rows, start, 7, weights)
    np.testing.assert_allclose(
        model.cluster_centers_, expected, 1e-7 if dtype == np.float32 else 1e-12
    )
    assert model.cluster_centers_.dtype == (np.float32 if dtype == np.float32 else np.float64)
    assert (np.diff(model.history_) < 0).all()


@every_search
@pytest.mark.parametrize("max_iter", [1, 300])
def test_labels_and_cost_belong_to_the_final_centers(search, max_iter):
    rows = (naive.blobs(np.random.default_rng(1), 9000, 3, 7) + 5000).astype(np.float32)
    rows.flags.writeable = False
    model = fit(rows, 12, search=search, max_iter=max_iter)
    naive.assert_nearest(rows, model.cluster_centers_, model.labels_)
    assert np.array_equal(model.labels_, model.predict(rows))
    assert model.inertia_ == pytest.approx(naive.cost(rows, model.cluster_centers_), rel=1e-11)
    assert model.score(rows) == pytest.approx(-model.inertia_, rel=1e-11)
    assert (np.diff(np.bincount(model.labels_)) <= 0).all()
    assert model.history_[-1] == model.inertia_
    assert (np.diff(model.history_) <= 1e-6 * model.inertia_).all()


@every_search
def test_one_seed_gives_the_same_bits_on_any_threads(search):
    rows = np.random.default_rng(2).random((100_000, 3))
    models = [fit(rows, 20, search=search, n_jobs=threads, max_iter=20) for threads in (1, 2, 7)]
    assert (
        len({(m.cluster_centers_.tobytes(), m.labels_.tobytes(), *m.history_) for m in models}) == 1
    )


def test_cancellation():
    rows = column([1e5, 1e5 + 0.25, 1e5 + 2, 1e5 + 2.25, -1e5, -1e5 + 0.25], np.float32)
    model = fit(rows, init=column([-1e5, 1e5, 1e5 + 2]))
    assert (model.labels_.tolist(), model.inertia_) == ([1, 1, 2, 2, 0, 0], 0.09375)
    assert fit(rows, 3).inertia_ == 0.09375
    assert fit(column([-4096.5, -4095.5, 4095.5, 4096.5], np.float32), 2).inertia_ == 1


@every_search
@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_extreme_units(search, unit):
    model = fit(column([0, 1, 9, 10]) * unit, 2, search=search)
    assert sorted_centers(model) == pytest.approx([0.5 * unit, 9.5 * unit], abs=0, rel=1e-12)


def test_a_fill_value_does_not_blur_the_other_clusters():
    model = fit(column([0.1, 0.3, 5.1, 5.3, 9.97e36] * 50), 3)
    assert sorted_centers(model) == pytest.approx([0.2, 5.2, 9.97e36], rel=1e-12)


@pytest.mark.parametrize("convert", [np.float64, np.int32, np.asfortranarray, np.ndarray.tolist])
def test_other_types_at_predict(convert):
    rows = column([0, 1, 9, 10], np.float32)
    model = fit(rows, init=rows[[0, 3]])
    assert model.predict(convert(rows)).tolist() == [0, 0, 1, 1]
    assert model.transform(convert(rows))[0].tolist() == [0.5, 9.5]


def test_stopped_early():
    model = fit(column([0, 1, 2, 3, 4, 20]), init=column([0, 1]), max_iter=1)
    assert sorted_centers(model) == [0, 6]
    assert (model.labels_.tolist(), model.converged_) == ([0, 0, 0, 0, 1, 1], False)


@pytest.mark.parametrize("max_iter", [1, 300])
def test_empty_clusters_go_to_distinct_worst_rows(max_iter):
    rows = column([*[0, 2] * 99, 60, 100, 100])
    model = fit(rows, init=column([1, -500, -600]), max_iter=max_iter)
    assert model.cluster_centers_[1:, 0].tolist() == [100, 60]
    assert np.array_equal(model.labels_, naive.labels(rows, model.cluster_centers_))
    assert model.inertia_ == pytest.approx(naive.cost(rows, model.cluster_centers_))


@every_search
@pytest.mark.parametrize("values", [[0, 0, 0, 7, 7], [0.1] * 30 + [0.7] * 11])
def test_too_few_distinct_rows(search, values):
    with pytest.warns(ClusteringWarning, match="uses 2 of 3 clusters.*too few distinct"):
        model = fit(column(values), 3, search=search)
    assert model.inertia_ == pytest.approx(0, abs=1e-28)
    assert model.n_iter_ < 10


@every_search
def test_one_remote_row_in_a_million(search):
    rows = np.zeros((1_000_000, 1))
    rows[654_321] = 1000
    assert fit(rows, 2, search=search).cluster_centers_.tolist() == [[0], [1000]]


@every_search
def test_weights(search):
    assert sorted_centers(fit(column([0, 4, 1000]), 2, [1, 1, 0], search=search)) == [0, 4]
    model = fit(column([0, 1, 10]), 2, [3, 1, 2], search=search)
    assert (model.cluster_centers_.tolist(), model.inertia_) == ([[0.25], [10]], 0.75)


def test_weights_are_repeats_from_given_centers():
    rng = np.random.default_rng(3)
    rows, repeats = rng.random((400, 3)), rng.integers(4, size=400)
    weighted = fit(rows, weights=repeats, init=rows[:6])
    repeated = fit(rows.repeat(repeats, axis=0), init=rows[:6])
    np.testing.assert_allclose(weighted.cluster_centers_, repeated.cluster_centers_, rtol=1e-12)
    assert weighted.n_iter_ == repeated.n_iter_


@every_search
def test_nan_is_named(search):
    with pytest.raises(InputError, match=r"Row 2, column 0 .* NaN"):
        fit(column([0, 1, np.nan, 10]), 2, search=search)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_clusters": 0}, "number of clusters"),
        ({"n_clusters": 2.5}, "number of clusters"),
        ({"n_clusters": 5}, "n_samples=4"),
        ({"init": "best"}, "init must be"),
        ({"init": [[0], [1], [2]]}, "3 starting centers for 2"),
        ({"init": [[0, 1], [1, 2]]}, "do not fit 1 columns"),
        ({"init": [[0], [np.inf]]}, "In the centers"),
        ({"search": "anneal"}, "search must be"),
        ({"device": "gpu"}, "device must be"),
        ({"init": print}, "cannot be a function"),
        ({"tol": -1}, "tol must be"),
        ({"max_iter": 0}, "max_iter must be"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(InputError, match=message):
        KMeans(**{"n_clusters": 2} | settings).fit(column([0, 1, 9, 10]))


def test_negative_weights_are_refused():
    with pytest.raises(InputError, match="negative at row 1"):
        fit(column([0, 1, 9]), 2, [1, -1, 1])


def test_reordered_columns_are_refused():
    frame = pd.DataFrame({"a": [0, 1, 9, 10], "b": [5, 5, 6, 6]})
    with pytest.raises(ValueError, match="same order"):
        fit(frame, 2).predict(frame[["b", "a"]])


def test_more_starts_never_cost_more():
    rows = np.random.default_rng(4).random((500, 2))
    costs = [fit(rows, 15, search="lloyd", init="random", n_init=n).inertia_ for n in (1, 3, 20)]
    assert costs[0] >= costs[1] >= costs[2] < costs[0]


def test_in_a_pipeline_under_a_grid_search():
    rows = naive.blobs(np.random.default_rng(5), 300, 2, 4)
    pipeline = make_pipeline(StandardScaler(), KMeans(random_state=0))
    search = GridSearchCV(pipeline, {"kmeans__n_clusters": [2, 4]}).fit(rows)
    assert search.best_params_ == {"kmeans__n_clusters": 4}
    assert pickle.loads(pickle.dumps(search)).transform(rows).shape == (300, 4)


@pytest.mark.parametrize(("size", "k"), [(200_000, 5000), (50_000, 50_000)])
def test_a_large_k_builds_no_table(size, k):
    rows = np.random.default_rng(6).random((size, 2))
    tracemalloc.start()
    model = fit(rows, k, max_iter=2, init=rows if k == size else "k-means++")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6
    naive.assert_nearest(rows[:100], model.cluster_centers_, model.labels_[:100])


def cost_of_a_threaded_fit():
    return fit(np.random.default_rng(7).random((100_000, 3)), 5, n_jobs=2).inertia_


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_child_fits_again():
    cost = cost_of_a_threaded_fit()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(cost_of_a_threaded_fit).get(timeout=60) == cost


@pytest.mark.slow
def test_more_than_two_billion_values(tmp_path):
    rows = np.lib.format.open_memmap(tmp_path / "big.npy", "w+", np.float32, (2**24 + 9, 128))
    rows[-1] = 1
    assert np.flatnonzero(fit(rows, 2).labels_).tolist() == [len(rows) - 1]


@pytest.mark.parametrize("dtype", [np.float16, np.uint8])
def test_narrow_types_are_not_widened_to_float64(dtype):
    rows = np.random.default_rng(0).integers(200, size=(60_000, 128)).astype(dtype)
    model = KMeans(4, init=rows[:4], max_iter=2)
    expected = model.fit(rows.astype(np.float32)).labels_
    tracemalloc.start()
    found = model.fit(rows).predict(rows)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 5 * rows.size
    assert np.array_equal(found, expected)


def test_a_large_array_in_another_order_is_copied_whole():
    rows = np.random.default_rng(0).integers(9, size=(70_001, 16))
    model = KMeans(3, random_state=0, n_jobs=3).fit(rows[:99])
    expected = ((rows[:, None] - model.cluster_centers_) ** 2).sum(axis=2).min(axis=1).sum()
    assert model.score(np.asfortranarray(rows)) == pytest.approx(-expected, rel=1e-12)


@pytest.mark.parametrize("offset", [0, 1e9])
def test_wide_float64_rows_keep_their_clusters_and_their_bits_on_any_threads(offset):
    rng = np.random.default_rng(8)
    blobs = np.arange(4000) % 40
    rows = rng.standard_normal((40, 130))[blobs] + 0.1 * rng.standard_normal((4000, 130)) + offset
    one, many = (fit(rows, 40, n_jobs=threads) for threads in (1, 3))
    assert one.cluster_centers_.tobytes() == many.cluster_centers_.tobytes()
    assert len(set(zip(blobs, one.labels_, strict=True))) == 40


def test_a_refit_on_an_array_forgets_the_column_names():
    rows = np.random.default_rng(9).random((50, 3))
    model = fit(pd.DataFrame(rows, columns=list("abc")), 2)
    with pytest.warns(UserWarning, match="feature names"):
        model.predict(rows)
    assert not hasattr(model.fit(rows[:, :2]), "feature_names_in_")
    with pytest.raises(ValueError, match="expecting 2 features"):
        model.predict(rows)
