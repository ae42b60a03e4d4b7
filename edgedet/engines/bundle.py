"""A folder that runs an engine on a board whose Python is too old for edgedet."""

from pathlib import Path

from edgedet.arguments import PathLike, as_path
from edgedet.backends.tensorrt import standalone
from edgedet.backends.tensorrt.plan import Plan
from edgedet.backends.tensorrt.releases import RTX
from edgedet.errors import EdgedetError
from edgedet.files import reserved, write_together
from edgedet.sources import Form, locate
from edgedet.spec import ModelSpec

RUNNER = Path(standalone.__file__).with_name("detector.py")


def bundle(engine_path: PathLike, folder: PathLike | None = None) -> Path:
    """Write an engine, its sidecar and the one-file runner into a folder."""
    source = locate(engine_path)
    if source.form is not Form.PLAN:
        raise EdgedetError(
            f"{source.name} is not an engine. Build one for the board first:\n"
            "edgedet build-engine MODEL --fp16 --host USER@BOARD"
        )
    engine = Plan.read(source.path)
    if engine.sidecar.runtime == RTX:
        raise engine.refusal("is for desktop RTX cards, and no Jetson can load it")
    if not isinstance(engine.spec, ModelSpec):
        raise EdgedetError(
            f"{source.name} was built from a file that was not imported, so the runner could not read its outputs. "
            "Run `edgedet import` on the ONNX file, and build the engine from what that writes."
        )
    folder = source.path.with_name(f"{source.stem}-bundle") if folder is None else as_path(folder, "The folder")
    contents = {**engine.files(folder / "model.engine"), folder / RUNNER.name: RUNNER.read_bytes()}
    with reserved(*contents):
        write_together(contents)
    return folder
