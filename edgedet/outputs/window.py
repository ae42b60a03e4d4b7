"""A live window. It uses Tk, as the OpenCV that edgedet installs has no windows."""

import math
import time

from PIL import Image

from edgedet.errors import EdgedetError
from edgedet.outputs.drawing import Drawing
from edgedet.runtime.frames import FrameDetections
from edgedet.streams.source import Source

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
        self.is_open, self._pressed, self._shown_at, self._time_s = True, False, 0.0, 0.0
        self._new_label = lambda: tkinter.Label(self._root, borderwidth=0)
        self._panes: dict[Source | None, tuple[tkinter.Label, object]] = {}
        self._root.bind("<Key>", lambda event: self._press(event.keysym))
        self._root.protocol("WM_DELETE_WINDOW", lambda: self._press("q"))

    def add(self, found: FrameDetections) -> None:
        from PIL import ImageTk

        root, origin, picture = self._root, found.origin, Image.fromarray(Drawing.of(found).render()[..., ::-1])
        key = origin if origin.is_live else None  # each live source has a pane, and files share one
        label = self._panes[key][0] if key in self._panes else self._new_label()
        keys = list(dict.fromkeys([*self._panes, key]))
        columns = math.ceil(math.sqrt(len(keys)))
        share = _SHARE_OF_SCREEN / columns
        picture.thumbnail((root.winfo_screenwidth() * share, root.winfo_screenheight() * share))
        if found.time_s and not origin.is_live:
            time.sleep(max(0, self._shown_at + found.time_s - self._time_s - time.monotonic()))
        self._shown_at, self._time_s, self._pressed = time.monotonic(), found.time_s or 0, False
        photo = ImageTk.PhotoImage(picture, master=root)
        label.configure(image=photo)
        label.grid(row=keys.index(key) // columns, column=keys.index(key) % columns)
        self._panes[key] = label, photo  # Tk keeps no reference of its own
        root.title(found.source if len(keys) == 1 else "edgedet")
        root.update()
        while not (origin.is_video or self._pressed):
            time.sleep(_POLL_S)
            root.update()

    def _press(self, key: str) -> None:
        self._pressed, self.is_open = True, self.is_open and key not in ("q", "Q", "Escape")

    def close(self) -> None:
        self._root.destroy()
