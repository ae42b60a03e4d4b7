"""The part of edgedet that runs on a board's own Python, as one zip file that Python can import and run."""

import io
import zipfile
from pathlib import Path

SUPPORT = "support.zip"
STANDALONE = Path(__file__).with_name("standalone")

_PACKAGE = Path(__file__).parents[2]
_ELSEWHERE = (
    "errors.py",
    "install.py",
    "backends/tensorrt/releases.py",
    "devices/jetson.py",
    "devices/readings.py",
    "devices/shell.py",
    "devices/tegrastats.py",
    "devices/times.py",
)
_MAIN = "import sys\nfrom edgedet.backends.tensorrt.standalone.frames import main\nmain(*sys.argv[1:])\n"


def support_zip() -> bytes:
    """Run as a program, it times whole frames."""
    modules = [*map(_PACKAGE.joinpath, _ELSEWHERE), *sorted(STANDALONE.glob("*.py"))]
    contents = {path.relative_to(_PACKAGE.parent): path.read_text(encoding="utf-8") for path in modules}
    packages = {folder / "__init__.py": "" for path in contents for folder in path.parents[:-1]}
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as file:
        for path, content in {**packages, **contents, Path("__main__.py"): _MAIN}.items():
            file.writestr(path.as_posix(), content, zipfile.ZIP_DEFLATED)
    return archive.getvalue()
