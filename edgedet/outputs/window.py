"""A live window. It uses Tk, as the OpenCV that edgedet installs has no windows."""

import time

from PIL import Image

from edgedet.errors import EdgedetError
from edgedet.outputs.drawing import draw
from edgedet.runtime.stream import FrameDetections

_POLL_S = 0.01
_SHARE_OF_SCREEN = 0.9


class Window:
    """Q, Escape or closing it ends the run. An image stays until any key is pressed, and a video plays at its rate."""

    def __init__(self) -> None:
        try:
            import tkinter
        except ImportError as error:
            raise EdgedetError("--show needs Python's Tk: sudo apt install python3-tk. Or use --save DIR.") from error
        try:
            self._root = tkinter.Tk(className="edgedet")
        except tkinter.TclError as error:
            raise EdgedetError(f"--show cannot open a window: {error}. Use --save DIR.") from error
        self.is_open, self._pressed, self._shown_at = True, False, 0.0
        self._label = tkinter.Label(self._root, borderwidth=0)
        self._label.pack()
        self._root.bind("<Key>", lambda event: self._press(event.keysym))
        self._root.protocol("WM_DELETE_WINDOW", lambda: self._press("q"))

    def add(self, found: FrameDetections) -> None:
        from PIL import ImageTk

        root, origin, picture = self._root, found.origin, Image.fromarray(draw(found.image, found)[..., ::-1])
        picture.thumbnail((root.winfo_screenwidth() * _SHARE_OF_SCREEN, root.winfo_screenheight() * _SHARE_OF_SCREEN))
        if origin.fps and not origin.is_live:
            time.sleep(max(0, self._shown_at + 1 / origin.fps - time.monotonic()))
        self._shown_at, self._pressed = time.monotonic(), False
        self._photo = ImageTk.PhotoImage(picture, master=root)  # Tk keeps no reference of its own
        self._label.configure(image=self._photo)
        root.title(found.source)
        root.update()
        while not (origin.is_video or self._pressed):
            time.sleep(_POLL_S)
            root.update()

    def _press(self, key: str) -> None:
        self._pressed, self.is_open = True, self.is_open and key not in ("q", "Q", "Escape")

    def close(self) -> None:
        self._root.destroy()
