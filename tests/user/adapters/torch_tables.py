"""A table of torch models and a table of methods. A model is a function that makes it, so each seed draws its own."""

import warnings

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils import parametrizations, parametrize, prune

WIDTH = 8
RNG = np.random.default_rng(0)
X = RNG.standard_normal((40, 4))
Y = np.sin(X[:, :1]) + 0.1 * RNG.standard_normal((40, 1))
RATE = 0.03


def loss(model, X, y):
    return F.mse_loss(model(X), y)


class Around(nn.Module):
    """A layer between two linear ones. `call` gives it its input, in the shape that it takes."""

    def __init__(self, layer, shape=(WIDTH,), call=lambda self, x: self.layer(x), width=WIDTH):
        super().__init__()
        self.first, self.layer, self.last = nn.Linear(4, WIDTH), layer, nn.Linear(width, 1)
        self.shape, self.call = shape, call
        self.first.bias._no_weight_decay = True

    def forward(self, X):
        return self.last(self.call(self, self.first(X).unflatten(1, self.shape)).flatten(1))


def first_of(self, x):
    found = self.layer(x)
    return found[0] if isinstance(found, tuple) else found


def twice(self, x):
    found = self.layer(x, x)
    return found[0] if isinstance(found, tuple) else found


def tokens(self, x):
    return self.layer((x[:, :2] > 0).long() + (x[:, 2:4] > 0).long())


def keeping_its_state(self, x):
    output, self.hidden = self.layer(x)
    return output


def masked(self, x):
    return self.layer(x, src_key_padding_mask=torch.arange(2).expand(len(x), 2) > 0)


IMAGES = {"1d": (2, 4), "2d": (2, 2, 2), "3d": (2, 1, 2, 2)}
SEQUENCE = (2, 4)
TRANSFORMER = {"d_model": 4, "nhead": 2, "dim_feedforward": 4, "batch_first": True}
ARGUMENTS = {
    "Linear": ((WIDTH, WIDTH), {}),
    "Bilinear": ((WIDTH,) * 3, {"call": twice}),
    "Threshold": ((0.1, 0.0), {}),
    "LayerNorm": ((WIDTH,), {}),
    "RMSNorm": ((WIDTH,), {}),
    "GroupNorm": ((1, 2), {"shape": IMAGES["1d"]}),
    "LocalResponseNorm": ((2,), {"shape": IMAGES["1d"]}),
    "CrossMapLRN2d": ((3,), {"shape": IMAGES["2d"]}),
    "Softmax2d": ((), {"shape": IMAGES["2d"]}),
    "GLU": ((), {"width": WIDTH // 2}),
    "Embedding": ((3, 4), {"call": tokens}),
    "EmbeddingBag": ((3, WIDTH), {"call": tokens}),
    "MultiheadAttention": ((4, 2, 0.2, True, False, False, None, None, True), {}),
    **dict.fromkeys(("Softmax", "Softmin", "LogSoftmax"), ((1,), {})),
    **dict.fromkeys(("RNNCell", "LSTMCell", "GRUCell"), ((WIDTH, WIDTH), {"call": first_of})),
}
ARGUMENTS["MultiheadAttention"][1].update(shape=SEQUENCE, call=lambda self, x: self.layer(x, x, x)[0])


def layers():
    """Every class in these of torch's modules, but for those that are abstract, lazy, or for several machines."""
    homes = ("activation", "batchnorm", "conv", "dropout", "instancenorm", "linear", "normalization", "rnn", "sparse")
    for name in sorted(nn.modules.__all__):
        kind = getattr(nn, name)
        is_a_layer = kind.__module__.rpartition(".")[2] in homes
        if is_a_layer and not (name.startswith(("Lazy", "Sync")) or name.endswith("Base")):
            yield name, kind


def layer_maker(name, kind):
    shape = IMAGES.get(name[-2:])
    if name in ARGUMENTS:
        arguments, options = ARGUMENTS[name]
        return lambda: Around(kind(*arguments), **options)
    if name in ("RNN", "LSTM", "GRU"):
        return lambda: Around(kind(4, 4, 2, batch_first=True, dropout=0.2), SEQUENCE, keeping_its_state)
    if "Conv" in name:
        return lambda: Around(kind(2, 2, 1), shape)
    if "Norm" in name:
        return lambda: Around(kind(2, affine=True, track_running_stats=True), shape)
    return lambda: Around(kind(), shape or (WIDTH,))


def changed(change):
    """A linear layer to which something has been done."""

    def make():
        layer = nn.Linear(WIDTH, WIDTH)
        with warnings.catch_warnings(action="ignore"):
            change(layer)
        return Around(layer)

    return make


class Symmetric(nn.Module):
    def forward(self, weight):
        return weight.triu() + weight.triu(1).T


def counting(layer, inputs, output):
    layer.passes += 1
    return output / (1 + layer.passes * layer.training)


def with_a_count(layer):
    layer.passes = 0
    layer.register_forward_hook(counting)


def tied(wrap):
    def make():
        model = Around(nn.Linear(WIDTH, WIDTH), call=lambda self, x: F.linear(self.layer(x), self.w))
        model.w = wrap(model.layer.weight)
        return model

    return make


def in_one_vector():
    model = Around(nn.Tanh())
    nn.utils.vector_to_parameters(nn.utils.parameters_to_vector(model.parameters()).detach(), model.parameters())
    return model


def random_features():
    model = Around(nn.Identity(), call=lambda self, x: (self.gain * x @ self.matrices[0]).cos())
    model.matrices, model.gain = [torch.randn(WIDTH, WIDTH)], torch.rand(()).item()
    return model


def encoder(dropout):
    layer = nn.TransformerEncoderLayer(**TRANSFORMER, dropout=dropout)
    return Around(nn.TransformerEncoder(layer, 1), SEQUENCE, masked)


MODELS = {name: layer_maker(name, kind) for name, kind in layers()}
MODELS |= {f"parametrizations.{name}": changed(getattr(parametrizations, name)) for name in parametrizations.__all__}
MODELS |= {
    "utils.weight_norm": changed(nn.utils.weight_norm),
    "utils.spectral_norm": changed(nn.utils.spectral_norm),
    "a parametrization of the user's": changed(
        lambda it: parametrize.register_parametrization(it, "weight", Symmetric())
    ),
    "pruning": changed(lambda it: prune.random_unstructured(it, "weight", 0.5)),
    "a frozen layer": changed(lambda it: it.requires_grad_(False)),
    "register_forward_hook": changed(lambda it: it.register_forward_hook(lambda _, inputs, output: output.tanh())),
    "register_forward_pre_hook": changed(lambda it: it.register_forward_pre_hook(lambda _, inputs: inputs[0].sin())),
    "register_full_backward_hook": changed(lambda it: it.register_full_backward_hook(lambda _, g, __: (g[0] / 2,))),
    "register_full_backward_pre_hook": changed(lambda it: it.register_full_backward_pre_hook(lambda _, g: (g[0] / 2,))),
    "register_hook": changed(lambda it: it.weight.register_hook(lambda g: g / 2)),
    "register_post_accumulate_grad_hook": changed(lambda it: it.bias.register_post_accumulate_grad_hook(print)),
    "a count of passes": changed(with_a_count),
    "tied by identity": tied(lambda weight: weight),
    "tied by a view": tied(lambda weight: weight.t()),
    "tied by a parameter on a view": tied(lambda weight: nn.Parameter(weight.t())),
    "weights in one vector": in_one_vector,
    "random features in plain attributes": random_features,
    "a padding mask": lambda: encoder(0.0),
    "a padding mask with dropout": lambda: encoder(0.1),
    "TransformerDecoderLayer": lambda: Around(nn.TransformerDecoderLayer(**TRANSFORMER), SEQUENCE, twice),
    "batch normalisation in evaluation mode": lambda: Around(nn.BatchNorm1d(WIDTH)).eval(),
    "batch normalisation with a cumulative mean": lambda: Around(nn.BatchNorm1d(WIDTH, momentum=None)),
}
REFUSED_MODELS = {
    "register_hook": "has a hook",
    "register_post_accumulate_grad_hook": "has a hook",
    "tied by a view": "tied through shared memory",
    "tied by a parameter on a view": "tied through shared memory",
}


class Polyak(torch.optim.Optimizer):
    def __init__(self, params, cap=0.1):
        super().__init__(params, {"cap": cap})

    def step(self, closure=None):
        value = closure()
        used = [each for each in self.param_groups[0]["params"] if each.grad is not None]
        rate = min(self.param_groups[0]["cap"], value.item() / sum(each.grad.square().sum() for each in used))
        for each in used:
            each.data -= rate * each.grad


def by_tags(model):
    spared = [each for each in model.parameters() if hasattr(each, "_no_weight_decay")]
    others = [each for each in model.parameters() if not hasattr(each, "_no_weight_decay")]
    return torch.optim.AdamW([{"params": spared, "weight_decay": 0}, {"params": others}], RATE, weight_decay=1)


def after(change):
    """SGD, from a function that first does something to the model."""

    def make(model):
        change(model)
        return torch.optim.SGD(model.parameters(), RATE)

    return make


def one_cycle(model, budget, batch):
    optimizer = torch.optim.SGD(model.parameters(), momentum=0.5)
    return optimizer, torch.optim.lr_scheduler.OneCycleLR(optimizer, RATE, total_steps=budget // batch)


METHODS = {
    "groups by tags": by_tags,
    "training mode": after(lambda model: model.train()),
    "one part in evaluation mode": after(lambda model: model.layer.eval()),
    "a forward hook": after(lambda model: model.first.register_forward_hook(lambda _, inputs, output: output / 2)),
    "a hook on a weight": after(lambda model: model.last.weight.register_hook(lambda g: g.clamp(-0.1, 0.1))),
    "spectral normalisation": after(lambda model: parametrizations.spectral_norm(model.first)),
    "Polyak": lambda model: Polyak(model.parameters()),
    "OneCycle": one_cycle,
    "freezing": after(lambda model: model.first.requires_grad_(False)),
    "weight_norm": after(lambda model: parametrizations.weight_norm(model.first)),
}
REFUSED_METHODS = ("freezing", "weight_norm")
