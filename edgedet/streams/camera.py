"""A camera on this machine, through OpenCV, which knows each system's camera interface."""

import os
import sys
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path

import cv2

from edgedet.streams.source import ArrayPicture, Shot, Source, SourceLostError

PI_PIPELINE = "libcamerasrc ! video/x-raw,format=NV12,width=1280,height=720"
JETSON_PIPELINE = "nvarguscamerasrc ! nvvidconv ! video/x-raw,format=BGRx"
DEVICES, DEVICE_FACTS = Path("/dev"), Path("/sys/class/video4linux")

_FASTEST_FPS = 1000


class Camera(Source):
    is_live = True

    def __init__(self, number: int) -> None:
        self.name, self.stem, self._number = f"camera {number}", f"camera-{number}", number

    def frames(self) -> Generator[Shot, None, None]:
        getattr(cv2.utils, "logging", cv2).setLogLevel(0)  # our own error says more. The function moved in 4.13.
        capture, count = cv2.VideoCapture(self._number), 0
        try:
            fps = capture.get(cv2.CAP_PROP_FPS)
            self.fps = fps if 0 < fps < _FASTEST_FPS else None
            while (bgr := capture.read()[1]) is not None:
                count += 1
                yield Shot(ArrayPicture(bgr))
        finally:
            capture.release()
        raise SourceLostError(
            f"{self.name} stopped sending." if count else f"{self.name} gave no frame: {self._cause()}"
        )

    def _cause(self) -> str:
        if sys.platform != "linux":
            return "it is not connected, another program is using it, or this one has no permission for cameras."
        device, driver = DEVICES / f"video{self._number}", ""
        with suppress(OSError):
            driver = (DEVICE_FACTS / device.name / "name").read_text().strip()
        if not device.exists():
            others = ", ".join(sorted(each.name for each in DEVICES.glob("video*"))) or "none"
            return f"{device} does not exist (video devices: {others}). In a container, add --device {device}."
        if not os.access(device, os.R_OK | os.W_OK):
            return f"you may not open {device}. Run `sudo usermod -aG video $USER`, and log in again."
        if driver.startswith(("unicam", "rp1-cfe", "bcm2835-isp", "pispbe")):
            return (
                "a Raspberry Pi's camera needs libcamera. Run `sudo apt install gstreamer1.0-tools "
                f"gstreamer1.0-plugins-base gstreamer1.0-libcamera`, and give this SOURCE: '{PI_PIPELINE}'"
            )
        if driver.startswith("vi-output"):
            return f"a Jetson's CSI camera needs a pipeline. Give this SOURCE: '{JETSON_PIPELINE}'"
        return (
            f"another program is using {device} (see `fuser {device}`), or it gives no pictures. "
            "A USB camera often has two numbers, and only the first gives pictures."
        )
