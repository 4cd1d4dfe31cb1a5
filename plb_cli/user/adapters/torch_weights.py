"""A point of the oracle as the parameters of a torch module, and how its gradient gets into them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NoReturn

from plb_cli.core import Oracle, Vector
from plb_cli.core.objective import joined
from plb_cli.core.schedules import Batch
from plb_cli.errors import InputError
from plb_cli.user.global_state import TorchType

NO_VALUES = (
    "the optimizer or its scheduler asks for function values, as L-BFGS, MoMo and ReduceLROnPlateau do, but a noisy "
    "oracle gives gradient samples only; use a model with data, or sigma2 = 0"
)


class _NoValue:
    """What a closure returns where the oracle gives no function values. Only a use of it is an error."""

    def _refuse(self, *others: object, **options: object) -> NoReturn:
        raise InputError(NO_VALUES)

    __float__ = __neg__ = __abs__ = __lt__ = __le__ = __gt__ = __ge__ = __array__ = item = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = __pow__ = _refuse

    @classmethod
    def __torch_function__(cls, *arguments: object, **options: object) -> NoReturn:
        raise InputError(NO_VALUES)

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(name) if name.startswith("_") else InputError(NO_VALUES)

    def detach(self) -> "_NoValue":
        return self

    clone = detach


class Weights(ABC):
    """The parameters start out in the memory of `vector`, though an optimizer may give them other memory."""

    magnification = 1.0
    """The parameters are the point times this."""

    def __init__(self, module: Any, parameters: list[Any], vector: Vector) -> None:
        self.module = module
        self.parameters = parameters
        self.vector = vector
        self.addresses = [each.data_ptr() for each in parameters]

    def point(self, tensors: list[Any] | None = None) -> Vector:
        """The parameters, or some tensors like them, in the problem's units. The next step may change it."""
        tensors = tensors or self.parameters
        is_shared = [each.data_ptr() for each in tensors] == self.addresses
        vector = self.vector if is_shared else joined(tensors)
        return vector if self.magnification == 1 else vector / self.magnification

    def handed_to(self, make: Callable[[], Any]) -> Any:
        """Call a function that makes optimizers for these weights, and return those."""
        return make()

    def begin_step(self) -> None:  # noqa: B027 (a rehearsal has no minibatch)
        """Let the next gradient have a new minibatch. As in a training loop, all of one step's closures share it."""

    @abstractmethod
    def backward(self) -> Any:
        """Put the gradient into the parameters, and return the loss."""

    def report(self, x: Vector) -> None:  # noqa: B027 (nor has it an oracle)
        """Name the optimizer's answer."""


class OfAModel(Weights):
    """The user's own torch model, on which the backward pass is the real one."""

    def __init__(self, oracle: Oracle, batch: Batch) -> None:
        self.oracle = oracle
        self.batch = batch
        self.objective = oracle.objective_in("torch")
        self.has_added_noise = not oracle.gives_values
        """Whether a draw is Gaussian noise on the full gradient, and no minibatch."""
        self.has_draw = False
        self.draw: Any = None
        self.trainee = self.objective.model.trainee
        super().__init__(self.trainee.module, self.trainee.parameters, self.trainee.vector)

    def handed_to(self, make: Callable[[], Any]) -> Any:
        return self.objective.model.hand_over(make)

    def begin_step(self) -> None:
        self.has_draw = False

    def backward(self) -> Any:
        if not self.has_draw:
            self.draw = self.oracle.next_draw(self.batch)
            self.has_draw = True
        x = self.point()
        self.oracle.pay_at(x)
        if not self.has_added_noise:
            return self.objective.backward(x, self.draw)
        self.objective.backward(x, None)
        for parameter, part in zip(self.parameters, self.trainee.layout.split(self.draw), strict=True):
            noise = parameter.new_tensor(-part)
            parameter.grad = noise if parameter.grad is None else noise + parameter.grad
        return _NoValue()

    def report(self, x: Vector) -> None:
        self.oracle.report(x)


class OfAVector(Weights):
    """Any other instance. Its module only holds the parameters, and the oracle's answer stands for a backward pass."""

    def __init__(
        self, oracle: Oracle, batch: Batch, users_type: Any, may_have_hooks: bool, magnification: float = 1.0
    ) -> None:
        import torch

        self.torch = torch
        self.oracle = oracle
        self.batch = batch
        self.users_type = users_type
        """torch's default type, as the user's function expects it."""
        self.may_have_hooks = may_have_hooks
        self.magnification = magnification
        self.layout = oracle.layout
        self.minibatch: list[Any] = []
        """This step's draw once it has been made, where the oracle gives values."""
        self.draw: Callable[[Vector, bool], Vector] | None = None
        self.fixed_points: list[bytes] = []
        """Where this step and the one before it began. Both were fixed before this step's draw."""

        vector = magnification * oracle.x0
        parameters = [torch.nn.Parameter(torch.from_numpy(part)) for part in self.layout.split(vector)]
        module = torch.nn.Module()
        for number, parameter in enumerate(parameters):
            module.register_parameter("weight" if len(parameters) == 1 else f"weight{number}", parameter)
        super().__init__(module, parameters, vector)

    def begin_step(self) -> None:
        self.minibatch = []
        self.draw = None
        self.fixed_points = [self.point().tobytes(), *self.fixed_points[:1]]

    def backward(self) -> Any:
        torch = self.torch
        with TorchType(torch, self.users_type), torch.set_grad_enabled(True):
            loss, gradient = self._query(self.point())
        if self.magnification != 1:
            gradient = gradient * self.magnification
        parts = list(map(torch.from_numpy, self.layout.split(gradient)))
        for parameter, part in zip(self.parameters, parts, strict=True):
            if not self.may_have_hooks:
                parameter.grad = part
            elif parameter.requires_grad:
                parameter.backward(part)  # which is slower, but calls the hooks
        return loss

    def _query(self, x: Vector) -> tuple[Any, Vector]:
        oracle = self.oracle
        if oracle.gives_values:
            self.minibatch = self.minibatch or [oracle.next_draw(self.batch)]
            value, gradient = oracle.value_and_gradient_on(x, *self.minibatch)
            return self.torch.tensor(value * self.magnification**2, dtype=self.torch.float64), gradient
        was_fixed = self.draw is None or x.tobytes() in self.fixed_points
        self.draw = self.draw or oracle.shared_draw(self.batch)
        return _NoValue(), self.draw(x, was_fixed)

    def report(self, x: Vector) -> None:
        with TorchType(self.torch, self.users_type):
            self.oracle.report(x)


class Rehearsal(Weights):
    """A copy of some weights, with the gradient of a bowl."""

    def __init__(self, real: Weights) -> None:
        from plb_cli.user.functions.replica import copy_of

        module = copy_of(real.module)
        pairs = zip(module.parameters(), real.module.parameters(), strict=True)
        trained = set(real.parameters)
        parameters = [ours for ours, theirs in pairs if theirs in trained]
        super().__init__(module, parameters, real.vector)
        self.addresses = []

    def backward(self) -> Any:
        import torch

        with torch.enable_grad():
            loss: Any = sum((each - 1 / 3).square().sum() for each in self.parameters)
            loss.backward()
        return loss
