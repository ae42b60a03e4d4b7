"""A folder that runs an engine on a board whose Python is too old for edgedet."""

from pathlib import Path

from edgedet.devices.tensorrt import RTX
from edgedet.errors import EdgedetError
from edgedet.files import write_together
from edgedet.sidecar import Engine
from edgedet.sources import Form, locate

RUNNER = Path(__file__).parent / "standalone" / "detector.py"


def bundle(engine_path: str | Path, folder: Path | None = None) -> Path:
    source = locate(engine_path)
    if source.form is not Form.PLAN:
        raise EdgedetError(
            f"{engine_path} is not an engine. Build one for the board first:\n"
            "edgedet build-engine MODEL --fp16 --host USER@BOARD"
        )
    engine = Engine.read(source.path)
    if engine.sidecar.runtime == RTX:
        raise engine.refusal("is for desktop RTX cards, and no Jetson can load it")
    folder = Path(folder or source.path.with_name(f"{source.stem}-bundle"))
    contents = {**engine.files(folder / "model.engine"), folder / RUNNER.name: RUNNER.read_bytes()}
    if taken := [path for path in contents if path.exists()]:
        raise EdgedetError(f"{taken[0]} already exists. Remove it, or name another folder with -o.")
    write_together(contents)
    return folder
