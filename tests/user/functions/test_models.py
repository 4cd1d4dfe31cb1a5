"""A user's own noisy problem: least squares with noisy labels, by its own samples, through torch and through JAX."""

import numpy as np
import pytest

import plb_cli
from plb_cli import Function
from plb_cli.user.estimate import estimate

pytestmark = pytest.mark.filterwarnings("ignore::plb_cli.errors.DataWarning")

RNG = np.random.default_rng(0)
X = RNG.standard_normal((200, 5))
Y = X @ np.arange(1, 6) / 5 + RNG.standard_normal(200)
LEAST = np.mean((X @ np.linalg.lstsq(X, Y)[0] - Y) ** 2) / 2


def value(w):
    return np.mean((X @ w - Y) ** 2) / 2


def gradient(w, rows=slice(None)):
    return X[rows].T @ (X[rows] @ w - Y[rows]) / len(Y[rows])


def sample(w, rng, batch):
    return gradient(w, rng.integers(len(Y), size=batch))


def torch_loss(model, X, y):
    return ((model(X)[:, 0] - y) ** 2).mean() / 2


def jax_loss(params, X, y):
    return ((X @ params["w"] - y) ** 2).mean() / 2


def linear(torch):
    model = torch.nn.Linear(5, 1, bias=False)
    torch.nn.init.zeros_(model.weight)
    return model


def least_squares(form, **options):
    if form == "torch":
        return Function.from_torch(linear(pytest.importorskip("torch")), torch_loss, (X, Y), **options)
    if form == "jax":
        pytest.importorskip("jax")
        return Function.from_jax(jax_loss, {"w": np.zeros(5, np.float32)}, (X, Y), **options)
    return Function(value, gradient, np.zeros(5), **{"minimum": "find", "sample": sample} | options)


def averaged(oracle, step=0.1, batch=4):
    x, mean, count = oracle.x0, 0, 0
    while True:
        x = x - step * oracle.gradient(x, batch)
        count += 1
        mean = mean + (x - mean) / count
        yield mean


FORMS = pytest.mark.parametrize("form", ["numpy", "torch", pytest.param("jax", marks=pytest.mark.slow)])


@pytest.mark.libraries
@FORMS
def test_every_form_agrees_with_a_plain_loop_on_the_same_draws(form):
    function, expected = least_squares(form), []
    for seed in range(2):
        rng, path = plb_cli.build(function, budget=400).stream(seed, "oracle"), [np.zeros(5)]
        for _ in range(100):
            path.append(path[-1] - 0.1 * sample(path[-1], rng, 4))
        expected.append([value(path[-1]) - LEAST, value(np.mean(path[1:], axis=0)) - LEAST])
    runs = plb_cli.run(function, ["sgd", averaged], budget=400, seeds=2, step=0.1, batch=4)
    assert runs["final_error"].tolist() == pytest.approx(np.transpose(expected).ravel(), rel=1e-9)
    assert all("minimum=found" in params for params in runs["params"])


@pytest.mark.libraries
@pytest.mark.slow
@pytest.mark.parametrize("form", ["torch", "jax"])
def test_a_model_has_the_trace_of_the_same_function_in_numpy(form, tmp_path):
    errors = []
    for each in (form, "numpy"):
        trace = tmp_path / f"{each}.csv"
        plb_cli.run(least_squares(each), ["sgd", averaged], budget=2000, seeds=2, step=0.1, batch=4, trace=trace)
        errors.append(plb_cli.read(trace)["error"].tolist())
    assert errors[0] == pytest.approx(errors[1], rel=1e-7)


@pytest.mark.slow
def test_sgd_levels_off_and_its_average_falls_as_one_over_the_calls(tmp_path):
    function = least_squares("numpy")
    plb_cli.run(function, ["sgd", averaged], budget=20_000, seeds=8, step=0.1, batch=4, trace=tmp_path / "t.csv")
    traces = plb_cli.read(tmp_path / "t.csv")
    fits = plb_cli.fit(traces, start=1000).set_index("method")
    assert fits.loc["sgd", "slope"] == pytest.approx(0, abs=0.2)
    assert fits.loc["sgd", "slope_low"] < 0 < fits.loc["sgd", "slope_high"]
    assert fits.loc["averaged", "slope"] == pytest.approx(-1, abs=0.2)
    assert fits.loc["averaged", "slope_low"] < -1 < fits.loc["averaged", "slope_high"]
    figure = plb_cli.plot(traces, start=1000)
    assert "found" in figure.axes[0].get_ylabel()
    assert any(f"{-fits.loc['averaged', 'slope']:.3g}" in text.get_text() for text in figure.legends[0].get_texts())


@pytest.mark.libraries
@FORMS
def test_without_noise_the_gradients_are_full_and_points_share_their_rows(form):
    def twins(oracle):
        first, second = oracle.gradients([oracle.x0, oracle.x0], 3)
        assert np.array_equal(first, second)
        assert not np.allclose(first, oracle.gradient(oracle.x0, 3))

    plb_cli.run(least_squares(form), twins, budget=100, seeds=1)
    runs = plb_cli.run(plb_cli.build(least_squares(form), budget=1, sigma2=0), "gd", step=0.5)
    assert runs["final_error"].item() == pytest.approx(value(-0.5 * gradient(np.zeros(5))) - LEAST)


def test_the_full_loss_is_computed_only_at_the_traces_points():
    seen = []
    function = Function(lambda w: seen.append(1) or value(w), gradient, np.zeros(5), LEAST, sample=sample)
    plb_cli.run(function, averaged, budget=80_000, seeds=1)
    assert len(seen) < 1000


@pytest.mark.libraries
def test_the_users_model_is_left_as_it_was():
    torch = pytest.importorskip("torch")
    model = linear(torch)
    plb_cli.run(Function.from_torch(model, torch_loss, (X, Y)), "torch.optim:Muon", budget=8, seeds=1, batch=4)
    assert (model.training, model.weight.dtype, model.weight.grad) == (True, torch.float32, None)
    assert not model.weight.any()


@pytest.mark.libraries
@pytest.mark.parametrize("library", ["torch", pytest.param("jax", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("reduce", "data", "cause"),
    [
        (lambda squares: squares, (X, Y), "must be a scalar"),
        (lambda squares: squares.sum(), (X, Y), "must be a mean"),
        (lambda squares: squares.mean(), (X, Y[1:]), r"equal lengths.*\[200, 199\]"),
    ],
)
def test_a_bad_model_is_refused(library, reduce, data, cause):
    module = pytest.importorskip(library)
    with pytest.raises(plb_cli.InputError, match=cause):
        if library == "torch":
            Function.from_torch(linear(module), lambda model, X, y: reduce((model(X)[:, 0] - y) ** 2), data)
        else:
            Function.from_jax(lambda w, X, y: reduce((X @ w - y) ** 2), np.zeros(5), data)


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ({"sample": lambda w, rng, batch: np.zeros((batch, 5))}, r"sample .* must be an array of shape \(5,\)"),
        ({"sample": lambda w, rng, batch: sample(w, RNG, batch)}, "from its argument rng alone"),
        ({"gradient": lambda w: sample(w, RNG, 8)}, "belongs in Function.*sample"),
    ],
)
def test_bad_sampling_is_refused_before_any_run(parts, cause):
    with pytest.raises((plb_cli.InputError, plb_cli.RunError), match=cause):
        plb_cli.build(Function(**{"value": value, "gradient": gradient, "x0": np.zeros(5)} | parts), budget=10)


@pytest.mark.libraries
def test_estimate_measures_the_variance_and_checks_the_samples():
    def refutations(**options):
        return " ".join(
            each.refutation for each in estimate(plb_cli.build(least_squares("numpy", **options), budget=1))
        )

    at_start = np.mean([np.sum((gradient(np.zeros(5), [row]) - gradient(np.zeros(5))) ** 2) for row in range(200)])
    found = plb_cli.estimate(least_squares("numpy")).set_index("quantity")["found"]
    assert found["sigma2"] == pytest.approx(at_start, rel=0.3)
    assert not refutations(sigma2=at_start).strip()
    assert "sigma2 = 2 is too small" in refutations(sigma2=2)
    assert "samples' mean" in refutations(sample=lambda w, rng, batch: 1.1 * sample(w, rng, batch))
    assert "no mean of so many" in refutations(sample=lambda w, rng, batch: sample(w, rng, 1))
