"""`edgedet bundle`: a folder for a board that cannot install edgedet, or that is not here."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import cast

import cv2
import numpy as np

from edgedet.arguments import PathLike, as_path, optional_path
from edgedet.backends import registry
from edgedet.backends.boards import CheckImage, Kit
from edgedet.data.images import read_image
from edgedet.devices.profiles import profiles
from edgedet.engines.building import MOST_CHECKS_OUT_OF_PROCESS, build, tolerance_on_device
from edgedet.engines.request import BuildRequest, as_request
from edgedet.errors import EdgedetError
from edgedet.export.api import as_onnx
from edgedet.files import draft_of, reserved, write_together, writing
from edgedet.inference.comparison import Agreement
from edgedet.inference.pipeline import Pipeline
from edgedet.quantise.calibration_set import read_calibration_set
from edgedet.sources import Form, Source, locate
from edgedet.spec import ModelSpec, Precision

_LONGEST_SIDE = 1920


@dataclass(frozen=True)
class BundleResult:
    path: Path
    precision: Precision
    images: tuple[Path, ...] = ()
    """Those of which a kit holds copies."""
    check: Agreement | None = None
    """A kit's graph against FP32."""


def bundle(model: PathLike, folder: PathLike | None = None, request: BuildRequest | None = None) -> Path:
    """Write an engine with its one-file runner, or any earlier form of a model as a kit for `request.device`."""
    return write_bundle(model, folder, request).path


def write_bundle(model: PathLike, folder: PathLike | None = None, request: BuildRequest | None = None) -> BundleResult:
    """As `bundle`, and also say what went into the folder."""
    source, request = locate(model), as_request(request)
    chosen = None if folder is None else as_path(folder, "The folder")
    return (_bundle_engine if source.form is Form.PLAN else _write_kit)(source, chosen, request)


def _bundle_engine(source: Source, folder: Path | None, request: BuildRequest) -> BundleResult:
    if request != BuildRequest(on_progress=request.on_progress):
        raise EdgedetError(f"{source.name} is already built. For a kit, give the model that it was built from.")
    engine = registry.read_plan(source.path)
    if not isinstance(engine.spec, ModelSpec):
        raise EdgedetError(
            f"{source.name} was built from a file that was not imported, so the runner could not read its outputs. "
            "Run `edgedet import` on the ONNX file, and build the engine from what that writes."
        )
    folder = folder or source.path.with_name(f"{source.stem}-bundle")
    contents = registry.bundle_files(engine, folder)
    with reserved(*contents):
        write_together(contents)
    return BundleResult(folder, engine.spec.precision)


def _write_kit(source: Source, folder: Path | None, request: BuildRequest) -> BundleResult:
    if request.device not in profiles():
        raise EdgedetError(
            f"{source.name} is not an engine, so name its board with --device: {', '.join(profiles())}.\n"
            "Or, if you can reach the board, bundle what this writes: edgedet build-engine MODEL --host USER@BOARD"
        )
    if request.host or request.batch > 1 or request.dla_core is not None:
        raise EdgedetError("A kit takes no host, batch or DLA. For those, use `edgedet build-engine --host`.")
    folder = folder or Path(f"{source.stem}-{request.device}")
    with _new_folder(folder) as draft:
        model = as_onnx(source, request.size)
        kit, check = build(model, request, registry.kit_backend(profiles()[request.device]), source.calibration)
        calibration_set = read_calibration_set(optional_path(request.calib, "calib"), trained=model.spec.trained)
        paths, reference = (
            calibration_set.check[:MOST_CHECKS_OUT_OF_PROCESS],
            Pipeline(registry.reference_runner(model)),
        )
        images, precision = [_check_image(path, reference) for path in paths], kit.spec.precision
        kit = cast(Kit, kit).checked_with(images, asdict(tolerance_on_device(precision)), str(check or ""))
        write_together(kit.files(draft))
    return BundleResult(folder, precision, tuple(paths), check)


def _check_image(path: Path, reference: Pipeline) -> CheckImage:
    """A new JPEG, which any OpenCV reads and which carries no name, place or time of the original."""
    bgr = read_image(path)
    if (scale := _LONGEST_SIDE / max(bgr.shape)) < 1:
        size = [max(1, round(side * scale)) for side in bgr.shape[1::-1]]
        bgr = cv2.resize(bgr, size, interpolation=cv2.INTER_AREA)
    jpeg = cv2.imencode(".jpg", bgr)[1]
    pixels, size_wh = reference.load(np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR)))
    return CheckImage(jpeg.tobytes(), reference.candidates([pixels], [size_wh], 0)[0])


@contextmanager
def _new_folder(folder: Path) -> Iterator[Path]:
    """Give a folder to fill, which takes this name if the block ends well."""
    folder = folder.resolve()
    with writing(folder):
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise EdgedetError(f"{folder} already exists. Remove it, or give another name.")
    draft = draft_of(folder)
    with reserved(folder.with_name(f".{folder.name}.kit")):
        try:
            yield draft
            with writing(folder):
                if folder.exists():  # it may be someone's working folder, so it stays
                    for path in list(draft.iterdir()):
                        path.rename(folder / path.name)
                else:
                    draft.rename(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
