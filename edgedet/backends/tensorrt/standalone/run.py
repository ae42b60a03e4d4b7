#!/usr/bin/env python3
"""Builds this kit's engine, checks its detections, times it and writes report.json."""

import argparse
import sys
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
LOG = FOLDER / "failure.log"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200, help="the number of frames to time (default: 200)")
    runs = parser.parse_args().runs
    if runs < 1:
        parser.error("--runs must be 1 or more")
    if not (FOLDER / "support.zip").is_file():
        sys.exit(f"Error: {FOLDER / 'support.zip'} is missing. Copy the whole kit again.")
    sys.path.insert(0, str(FOLDER / "support.zip"))
    from edgedet import install
    from edgedet.errors import EdgedetError

    try:
        from edgedet.backends.tensorrt.standalone import detector
        from edgedet.backends.tensorrt.standalone.run_kit import run_kit
    except ImportError as error:
        sys.exit(
            f"Error: this Python lacks NumPy or OpenCV ({error}). Use JetPack's own, /usr/bin/python3. "
            f"If they are missing there too:{install.shown(install.JETSON_PYTHON)}"
        )
    try:
        run_kit(FOLDER, runs)
        if LOG.exists():  # from an earlier run
            LOG.unlink()
    except (EdgedetError, detector.EdgedetError, ImportError, OSError) as error:
        log = getattr(error, "log", "")
        if log:
            LOG.write_text(log, encoding="utf-8")
        sys.exit(f"Error: {error}" + (f"\nAll that TensorRT printed is in {LOG}." if log else ""))


if __name__ == "__main__":
    main()
