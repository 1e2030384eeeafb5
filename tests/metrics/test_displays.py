import subprocess
import sys

import numpy as np
import pytest
from matplotlib import pyplot
from scipy.stats import norm
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_curve
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import skspk
from skspk.metrics import (
    CalibrationDisplay,
    DetDisplay,
    ScoreDistributionDisplay,
    SearchDisplay,
    actual_dcf,
    equal_error_rate,
    min_dcf,
)

LABELS = np.arange(5000) < 500
SCORES = np.random.default_rng(0).normal(3 * LABELS)
X, Y = make_blobs(90, cluster_std=2, random_state=0)
STEP = "decisiontreeclassifier__"


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def search():
    grid = {"max_depth": [4, 1, 2], "criterion": ["gini", "entropy"], "min_samples_leaf": [1, 9]}
    return GridSearchCV(
        make_pipeline(DecisionTreeClassifier(random_state=0)),
        {STEP + key: values for key, values in grid.items()},
        scoring={"accuracy": "accuracy", "loss": "neg_log_loss"},
        refit="loss",
        cv=2,
    ).fit(X, Y)


def legend_of(display):
    display.figure_.canvas.draw()
    return [text.get_text() for text in display.ax_.get_legend().get_texts()]


def test_det_curve_has_the_corners_of_scikit_learns_roc():
    p_fa, p_miss = norm.cdf(DetDisplay.from_predictions(LABELS, SCORES).line_.get_data())
    drawn = set(zip(np.rint(p_fa * 4500), np.rint(p_miss * 500), strict=True))

    def roc(**options):
        fpr, tpr, _ = roc_curve(LABELS, SCORES, **options)
        return set(zip(np.rint(fpr * 4500), np.rint((1 - tpr) * 500), strict=True))

    assert roc(drop_intermediate=False) >= drawn
    assert roc(drop_intermediate=True) - drawn <= {(1, 500), (0, 499)}


def test_det_points_are_the_metrics():
    display = DetDisplay.from_predictions(LABELS, SCORES, p_target=0.2, c_miss=1)
    assert norm.cdf(display.eer_marker_.get_xydata()) == pytest.approx(
        equal_error_rate(LABELS, SCORES)
    )
    cost = norm.cdf(display.min_dcf_marker_.get_xydata()[0]) @ [4, 1]
    assert cost == pytest.approx(min_dcf(LABELS, SCORES, p_target=0.2, c_miss=1))


def test_the_eer_point_lies_on_a_curve_of_tied_scores():
    display = DetDisplay.from_predictions(LABELS, SCORES.round())
    distances = np.abs(display.line_.get_xydata() - display.eer_marker_.get_xydata())
    assert distances.sum(axis=1).min() < 1e-6


def test_overlaid_det_curves_keep_every_point_in_view():
    poor = DetDisplay.from_predictions(LABELS, SCORES - 2 * LABELS, name="poor")
    good = DetDisplay.from_predictions(LABELS, SCORES, name="good", ax=poor.ax_)
    assert [label[:4] for label in legend_of(good)] == ["poor", "good"]
    assert good.line_.get_color() == good.eer_marker_.get_color() != poor.line_.get_color()
    assert norm.ppf(0.4) < poor.min_dcf_marker_.get_ydata()[0] < good.ax_.get_ylim()[1]


@pytest.mark.filterwarnings("error")
def test_a_perfect_system_can_be_drawn_twice():
    display = DetDisplay.from_predictions(LABELS, LABELS).plot()
    assert legend_of(display) == ["EER 0.00%, minDCF 0.000"]
    assert display.fpr.min() == 0


def test_histograms_are_each_class_density():
    display = ScoreDistributionDisplay.from_predictions(LABELS, np.r_[np.inf, SCORES[1:]])
    for patch, mean in [(display.target_patch_, 3), (display.impostor_patch_, 0)]:
        density, edges, _ = patch.get_data()
        assert density @ np.diff(edges) == pytest.approx(1)
        assert density @ np.diff(edges**2 / 2) == pytest.approx(mean, abs=0.1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("display", [DetDisplay, ScoreDistributionDisplay])
def test_names_stay_text(display):
    labels = legend_of(display.from_predictions(LABELS, SCORES, name=r"_my $\bad{$ system"))
    assert r"_my \$\bad{\$ system" in labels[0]


@pytest.mark.parametrize("display", [DetDisplay, ScoreDistributionDisplay])
def test_an_estimator_is_tried_against_every_speaker(display):
    svm = LinearSVC().fit(X, Y)
    expected = display.from_predictions(Y[:, None] == svm.classes_, svm.decision_function(X))
    assert legend_of(display.from_estimator(svm, X, Y)) == legend_of(expected)


@pytest.mark.parametrize(
    ("metric", "column", "sign"), [(None, "loss", -1), ("accuracy", "accuracy", 1)]
)
def test_search_shows_the_best_over_other_parameters(search, metric, column, sign):
    display = SearchDisplay.from_search(search, x="max_depth", hue="criterion", metric=metric)
    assert legend_of(display) == ["criterion=gini", "criterion=entropy"]
    results = search.cv_results_
    for line, criterion in zip(display.lines_, ["gini", "entropy"], strict=True):
        assert line.get_xdata().tolist() == [1, 2, 4]
        for depth, shown in line.get_xydata():
            rows = results[f"param_{STEP}max_depth"] == depth
            rows &= results[f"param_{STEP}criterion"] == criterion
            assert shown == sign * results[f"mean_test_{column}"][rows].max()


def test_search_over_a_list_of_grids_with_values_that_are_not_numbers():
    grids = [
        {"max_depth": [1, None], "class_weight": [{0: 2}]},
        {"max_depth": [1], "class_weight": [None]},
        {"max_depth": [1]},
    ]
    search = GridSearchCV(DecisionTreeClassifier(), grids, cv=2).fit(X, Y)
    display = SearchDisplay.from_search(search, x="max_depth", hue="class_weight")
    assert [tick.get_text() for tick in display.ax_.get_xticklabels()] == ["1", "None"]
    assert np.isnan(display.results).tolist() == [[False, False], [False, True]]


def test_a_search_with_one_scorer_of_several_metrics_is_drawn():
    X, y = np.random.default_rng(0).normal(size=(30, 4)), np.arange(30) % 3
    scoring = skspk.metrics.TrialScorer({"eer": equal_error_rate, "dcf": min_dcf})
    search = GridSearchCV(skspk.SpeakerSVM(), {"C": [0.1, 1]}, scoring=scoring, refit="dcf", cv=2)
    (line,) = SearchDisplay.from_search(search.fit(X, y)).ax_.lines
    assert line.get_ydata() == pytest.approx(-search.cv_results_["mean_test_dcf"])


def test_a_search_over_one_parameter_is_one_line():
    tree = make_pipeline(DecisionTreeClassifier(random_state=0))
    search = GridSearchCV(tree, {STEP + "max_depth": [4, 1, 2]}, cv=2).fit(X, Y)
    for display in (SearchDisplay.from_search(search, x=x) for x in (None, "max_depth")):
        (line,) = display.lines_
        assert display.ax_.get_xlabel() == "max_depth"
        assert (
            line.get_ydata().tolist() == search.cv_results_["mean_test_score"][[1, 2, 0]].tolist()
        )
        assert display.ax_.get_legend() is None
    assert legend_of(SearchDisplay.from_search(search, name="tree")) == ["tree"]


def test_the_parameter_with_most_values_goes_along_the_axis(search):
    assert SearchDisplay.from_search(search).x == "max_depth"
    assert SearchDisplay.from_search(search, x="criterion").hue == "max_depth"


def test_the_calibration_plot_shows_both_costs_at_each_prior():
    llrs = (3 * SCORES - 3).round()
    display = CalibrationDisplay.from_predictions(LABELS, llrs, name="a")
    for line, metric in [(display.actual_line_, actual_dcf), (display.minimum_line_, min_dcf)]:
        for log_odds, cost in line.get_xydata()[::20]:
            p_target = 1 / (1 + np.exp(-log_odds))
            assert cost == pytest.approx(metric(LABELS, llrs, p_target=p_target, c_miss=1))
    assert legend_of(display)[0].startswith("a, Cllr 0.")
    svm = LinearSVC().fit(X, Y)
    expected = actual_dcf(
        Y[:, None] == svm.classes_, svm.decision_function(X), p_target=0.99, c_miss=1
    )
    assert CalibrationDisplay.from_estimator(svm, X, Y).actual[-1] == pytest.approx(expected)


def test_search_errors_list_the_choices(search):
    with pytest.raises(ValueError, match=r"'relevance_factor' matches 0.*max_depth"):
        SearchDisplay.from_search(search, x="relevance_factor")
    with pytest.raises(ValueError, match=r"no metric 'eer'.*accuracy"):
        SearchDisplay.from_search(search, metric="eer")
    with pytest.raises(NotFittedError):
        SearchDisplay.from_search(GridSearchCV(LinearSVC(), {}))


def test_only_plotting_needs_matplotlib():
    code = (
        "import sys; sys.modules['matplotlib'] = None; from skspk.metrics import DetDisplay;"
        "DetDisplay.from_predictions([1, 0], [1, 0])"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "Plotting needs matplotlib" in result.stderr
