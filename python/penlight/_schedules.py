"""Learning-rate schedules, after torch.optim.lr_scheduler."""

from penlight import _native
from penlight._errors import as_integer, as_real, wrong
from penlight._optimizers import Optimizer, optimizer_handle

# By penlight_curve.
_STEP, _LINEAR, _COSINE = range(3)


class LRScheduler:
    """Sets its optimiser's rates. Checkpoints save it with the optimiser.

    As in PyTorch, each step goes on from the rates that it finds. So a rate that is set by hand
    holds, and several schedules on one optimiser chain.

    For n `warmup_steps`, the rate first rises through 1/n, 2/n, ... n/n of the curve's first rate.
    Make one of its subclasses; this constructor is not public.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        curve: int,
        period: int,
        warmup_steps: int,
        *,
        gamma: float = 0,
        start_factor: float = 0,
        end_factor: float = 0,
        eta_min: float = 0,
    ) -> None:
        self._handle = _native.LRScheduler.create(
            optimizer_handle(optimizer),
            curve,
            period,
            as_integer("warmup_steps", warmup_steps),
            as_real("gamma", gamma),
            as_real("start_factor", start_factor),
            as_real("end_factor", end_factor),
            as_real("eta_min", eta_min),
        )

    def step(self) -> None:
        """Moves to the next rates. Call it after each step or each epoch, as in PyTorch."""
        self._handle.step()

    def get_last_lr(self) -> list[float]:
        """The rates that this schedule last set, by group."""
        return self._handle.get_last_lr()


class StepLR(LRScheduler):
    """Multiplies the rate by `gamma` after every `step_size` steps."""

    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, *, warmup_steps: int = 0
    ) -> None:
        period = as_integer("step_size", step_size, least=1)
        super().__init__(optimizer, _STEP, period, warmup_steps, gamma=gamma)


class LinearLR(LRScheduler):
    """Scales the rate by a factor that moves from `start_factor` to `end_factor`."""

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        *,
        warmup_steps: int = 0,
    ) -> None:
        period = as_integer("total_iters", total_iters, least=1)
        super().__init__(
            optimizer,
            _LINEAR,
            period,
            warmup_steps,
            start_factor=start_factor,
            end_factor=end_factor,
        )


class CosineAnnealingLR(LRScheduler):
    """Lowers the rate to `eta_min` along half a cosine of `T_max` steps."""

    def __init__(
        self,
        optimizer: Optimizer,
        T_max: int,
        eta_min: float = 0.0,
        *,
        warmup_steps: int = 0,
    ) -> None:
        period = as_integer("T_max", T_max, least=1)
        super().__init__(optimizer, _COSINE, period, warmup_steps, eta_min=eta_min)


class ReduceLROnPlateau:
    """Multiplies the rates by `factor` when a metric has not improved for `patience` + 1 steps.

    The arguments are PyTorch's. Checkpoints save it with the optimiser.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float = 0,
        eps: float = 1e-8,
    ) -> None:
        if mode not in ("min", "max"):
            raise wrong("mode", "'min' or 'max'", mode)
        if threshold_mode not in ("rel", "abs"):
            raise wrong("threshold_mode", "'rel' or 'abs'", threshold_mode)
        self._handle = _native.ReduceLROnPlateau.create(
            optimizer_handle(optimizer),
            as_real("factor", factor),
            as_integer("patience", patience),
            as_real("threshold", threshold),
            as_integer("cooldown", cooldown),
            as_real("min_lr", min_lr),
            as_real("eps", eps),
            mode == "max",
            threshold_mode == "abs",
        )

    def step(self, metrics: float) -> None:
        """Takes the latest value of the metric, such as an epoch's loss on held-out data."""
        self._handle.step(as_real("metrics", metrics))

    def get_last_lr(self) -> list[float]:
        """The rates after this schedule's last step, by group."""
        return self._handle.get_last_lr()
