"""The road from labelled images to a measured engine, as methods."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from edgedet.arguments import PathLike, Size
from edgedet.errors import EdgedetError, require_extra
from edgedet.sources import locate
from edgedet.spec import Precision

if TYPE_CHECKING:
    from edgedet.bench.accuracy import Evaluation
    from edgedet.bench.report import Result
    from edgedet.runtime.detector import Detector


class Model:
    """A model in any form: an architecture, shipped weights, a checkpoint, an ONNX file or an engine.

    A step that writes a file returns a Model of that file, with what the step measured in `result`. Each method takes
    the options of the command of the same name. A Model can be given wherever a path to a model can.
    """

    def __init__(self, model: PathLike, result: Any = None) -> None:
        self._source, self.result = locate(model), result

    @property
    def path(self) -> Path:
        """The model's file, or an architecture's name."""
        return self._source.path

    def train(self, data: PathLike | list[PathLike], out: PathLike = "run", **options: Any) -> "Model":
        """Fine-tune on labelled images, and return the best checkpoint."""
        require_extra("train", "Training")
        from edgedet.train.run import train

        result = _call(train, self._source.name, data, out, **options)
        return Model(result.checkpoint if result else self, result)  # under torchrun, only one process has a result

    def fit(self, data: PathLike, max_ms: float, minutes: float, out: PathLike = "run", **options: Any) -> "Model":
        """Fine-tune at the best input size and precision within `max_ms`, and return the engine.

        To choose between several models too, give them as `models`, or call `edgedet.fit.run.fit`.
        """
        require_extra("train", "fit")
        from edgedet.fit.run import fit

        result = _call(fit, data, max_ms, minutes, out, **{"models": self, **options})
        return Model(result.engine, result)

    def export(self, output: PathLike | None = None, **options: Any) -> "Model":
        """Write a checked ONNX file."""
        from edgedet.export.api import export

        result = _call(export, self, output, **options)
        return Model(result.path, result)

    def build_engine(
        self, precision: Precision | None = None, *, output: PathLike | None = None, **options: Any
    ) -> "Model":
        """Write a checked engine. `options` are the fields of `BuildRequest`, such as `calib`, `device` and `host`."""
        from edgedet.engines.build import build_engine
        from edgedet.engines.request import BuildRequest

        result = build_engine(self, _call(BuildRequest, precision, **options), output)
        return Model(result.path, result)

    def bundle(self, folder: PathLike | None = None, **options: Any) -> Path:
        """Write this engine with its runner, or with `device`, a kit for that board."""
        from edgedet.engines.bundle import bundle
        from edgedet.engines.request import BuildRequest

        return bundle(self, folder, _call(BuildRequest, **options))

    def detector(self, **options: Any) -> "Detector":
        from edgedet.runtime.detector import Detector

        return _call(Detector, self, **options)

    def evaluate(self, data: PathLike, **options: Any) -> "Evaluation":
        """Score on labelled images."""
        from edgedet.bench.accuracy import evaluate

        return _call(evaluate, self, data, **options)

    def benchmark(
        self,
        *,
        precision: Precision | None = None,
        device: str | None = None,
        host: str | None = None,
        calib: PathLike | None = None,
        batch: int = 1,
        size: Size | None = None,
        **options: Any,
    ) -> "Result":
        """Time whole frames."""
        from edgedet.bench.measure import benchmark
        from edgedet.engines.request import BuildRequest

        request = BuildRequest(precision, device, calib, host, batch, size=size)
        return _call(benchmark, self, request, **options).results[0]

    def __fspath__(self) -> str:
        return self._source.name

    def __repr__(self) -> str:
        return f"Model({self._source.name!r})"


def _call(function: Any, *arguments: Any, **options: Any) -> Any:
    """Call a step, with a clear error for an option that it does not have."""
    from inspect import signature

    known = list(signature(function).parameters)[len(arguments) :]
    if unknown := options.keys() - known:
        raise EdgedetError(f"{function.__name__} has no option '{min(unknown)}'. It has: {', '.join(known)}.")
    return function(*arguments, **options)
