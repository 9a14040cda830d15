"""Training a recipe."""

import json
import math
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from . import _abi
from ._arrays import Array, as_array, borrow, device_name
from ._bar import Bar
from ._columns import lend_columns, take_columns
from ._errors import InputError, reworded
from ._frames import stated_keys, take_frames
from ._model import FilePath, Model
from ._modules import Module, is_module, unwrapped
from ._runtime import Call, Device, context, owned, turn
from ._strings import take_strings
from ._toml import to_toml
from ._units import UNIT_IDS, UNIT_KEYS, unit_ids, unit_name

_SECONDS_BETWEEN_CHANCES_TO_STOP = 0.2
_FLAGS = {
    "--resume needs --out": "resume=True needs `out`",
    "give --resume or --overwrite": "give resume=True or overwrite=True",
    "with --resume": "with resume=True",
    "with --overwrite": "with overwrite=True",
    "(--lr)": "(optimizer.lr)",
    "raise --target-epsilon": "raise privacy.target_epsilon",
}


@dataclass(frozen=True)
class Progress:
    """An epoch that has ended. `metrics` has those that the run measured, such as "test_loss"."""

    epoch: int
    epochs: int
    steps_done: int
    total_steps: int
    seconds: float
    metrics: dict[str, float]


def _read_progress(raw: _abi.Progress) -> Progress:
    names = ("train_loss", "train_accuracy", "test_loss", "test_accuracy", "epsilon")
    metrics = {name: getattr(raw, name) for name in names}
    metrics |= {raw.extra_names[i].decode(): raw.extra_values[i] for i in range(raw.extra_count)}
    measured = {name: value for name, value in metrics.items() if not math.isnan(value)}
    return Progress(raw.epoch, raw.epochs, raw.steps_done, raw.total_steps, raw.seconds, measured)


def _as_single_keys(settings: Mapping[str, object]) -> list[tuple[str, object]]:
    """A table that is set whole loses the recipe's other keys, such as the privacy's delta."""
    changes: list[tuple[str, object]] = []
    for name, value in settings.items():
        if isinstance(value, Mapping) and "." not in name:
            changes += ((f"{name}.{key}", item) for key, item in value.items())
        else:
            changes.append((name, value))
    return changes


def _run(
    recipe: FilePath,
    settings: list[tuple[str, object]],
    options: _abi.TrainerOptions,
    progress: Callable[[Progress], bool | None] | None,
    progress_bar: bool | None = None,
) -> dict[str, Any]:
    # The run's own callback stops it, and not the device, so that it saves a checkpoint.
    call = Call()
    bar = Bar.open(progress_bar if progress_bar is not None or progress is None else False)

    def tell(ended: Progress) -> None:
        if progress and isinstance(answer := progress(ended), bool | np.bool_) and not answer:
            call.stopping = True

    def on_progress(_user: int, raw: Any) -> bool:
        now, ends = _read_progress(raw.contents), raw.contents.epoch_end
        if bar:
            metrics = now.metrics if ends else None
            bar.update(now.epoch, now.epochs, now.steps_done, now.total_steps, metrics)
            if bar.is_due():
                call.on_callers_thread(bar.draw)
        if progress and ends:
            call.on_callers_thread(lambda: tell(now))
        return call.stopping

    def work() -> bytes:
        with owned("recipe", _abi.encode(recipe), by="open") as opened:
            for key, value in settings:
                _abi.call("recipe_set", opened, _abi.encode(key), _abi.encode(to_toml(value)))
            with owned("trainer", context(), opened, options) as trainer:
                run_options = _abi.RunOptions(
                    progress=_abi.OnProgress(on_progress), interval=_SECONDS_BETWEEN_CHANCES_TO_STOP
                )
                _abi.call("trainer_run", trainer, run_options)
                return _abi.ask("trainer_report", trainer)

    try:
        return dict(json.loads(call.run(work)))
    finally:
        if bar:
            bar.close()


def train(
    recipe: FilePath | Mapping[str, object] | Module,
    inputs: Array | None = None,
    targets: Array | None = None,
    *,
    test_inputs: Array | None = None,
    test_targets: Array | None = None,
    data: FilePath | None = None,
    settings: Mapping[str, object] | None = None,
    out: FilePath | None = None,
    resume: bool = False,
    overwrite: bool = False,
    device: str = "auto",
    max_memory: int | None = None,
    progress: Callable[[Progress], bool | None] | None = None,
    progress_bar: bool | None = None,
    loss: Any = None,
    units: Any = None,
) -> Model:
    """Trains a shipped recipe, a TOML file or a dict of its tables, and gives the model.

    Without `inputs` it reads the recipe's own data, from `data` if that is given. `settings`
    replaces keys, as in {"train.epochs": 3} or {"train": {"epochs": 3}}, and leaves the rest of
    their table. Only with `out` is the run's folder kept, but `Model.save` writes one later.
    Inputs may be texts, for a model that takes tokens, and targets may be strings.
    `units` has an id for each row of `inputs`. Rows with one id are held out together, and a
    private run protects them together.

    In place of a recipe it takes a `torch.nn.Module`, which gets the trained weights. `inputs` may
    then be a Dataset, or a tuple or a dict of arrays, and `loss` a PyTorch function.

    `progress` is called on the caller's thread after each epoch, and returns False to raise
    StoppedError. That, its own exception and Ctrl-C each leave a checkpoint in `out` for `resume`.
    Without `progress`, a terminal or a notebook shows a bar; `progress_bar` turns that on or off.
    """
    if is_module(recipe):
        arguments = {name: one for name, one in locals().items() if name not in ("recipe", "loss")}
        from ._torch.training import train_module

        return train_module(train, unwrapped(recipe), loss, arguments)
    if loss is not None:
        raise InputError('`loss` is for a module; a recipe takes settings={"loss.type": NAME}')
    if out == "":
        raise InputError("out is empty; give a folder, or None to keep no files")
    given = {
        "inputs": inputs,
        "targets": targets,
        "test_inputs": test_inputs,
        "test_targets": test_targets,
    }
    frame_keys, frame_files = take_frames(given, recipe, settings or {}, has_ids=units is not None)
    columns = take_columns(given)
    if units is not None:
        if inputs is None:
            raise InputError(
                "units are for inputs; for files, set 'unit' under [privacy] or [data]"
            )
        columns[UNIT_IDS] = [unit_ids(units)]
        stated = stated_keys(recipe, settings or {})
        if stated.isdisjoint(UNIT_KEYS):
            frame_keys["data.unit"] = unit_name(units, in_study="privacy.ledger" in stated)
    strings = take_strings(given)
    arrays = {name: as_array(array) for name, array in given.items() if array is not None}
    device = device_name(device, *arrays.values())
    changes = _as_single_keys(settings or {})
    with turn(), tempfile.TemporaryDirectory(prefix="tenon-") as temporary:
        scratch = Path(temporary)
        changes += frame_keys.items()
        for key, content in frame_files.items():
            (scratch / f"{key}.csv").write_bytes(content)
            changes.append((key, str(scratch / f"{key}.csv")))
        if isinstance(recipe, Mapping):
            changes[:0] = recipe.items()
            recipe = scratch / "recipe.toml"
            recipe.touch()
        folder = scratch / "run" if out is None and not resume else out
        opened = Device.named(device)
        borrowed = {name: borrow(array, name, opened) for name, array in arrays.items()}
        extra_columns, _lent = lend_columns(columns, opened)
        options = _abi.TrainerOptions(
            open_device=opened.handle,
            data=_abi.encode(data),
            out=_abi.encode(folder),
            max_memory=max_memory or 0,
            overwrite=bool(overwrite),
            resume=bool(resume),
            **extra_columns,
            **{name: array.address for name, array in borrowed.items()},
            **strings,
        )
        with reworded(_FLAGS | {str(scratch / "recipe.toml"): "the settings"}):
            report = _run(recipe, changes, options, progress, progress_bar)
        model = Model(report["run_folder"], device, "auto", best=False)
    model.report = report
    if out is None:
        model._forget_files()
    return model
