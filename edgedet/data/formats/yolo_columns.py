"""Tells whether YOLO rows of more than a class and four numbers are polygons, or boxes with keypoints."""

from collections.abc import Sequence

Values = Sequence[float]

_SLACK = 0.02
_MOST_ROWS = 0.8


def meaning_of_long_rows(rows: Sequence[Values]) -> str | None:
    """Gives "polygon", "ignore-extra" for keypoints, or None if the numbers allow both readings or neither."""
    lengths = set(map(len, rows))
    if len(lengths) == 1 and all(map(_has_visibilities, rows)):
        return "ignore-extra"
    if not any(length % 2 == 0 for length in lengths):
        return None
    if len(lengths) > 1 or all(map(_is_turned_rectangle, rows)):  # a set has one number of keypoints
        return "polygon"
    ends_in_id = all(row[-1].is_integer() and row[-1] >= 1 for row in rows) and any(row[-1] > 1 for row in rows)
    return None if ends_in_id or sum(map(_could_be_box_with_points, rows)) >= _MOST_ROWS * len(rows) else "polygon"


def _has_visibilities(row: Values) -> bool:
    return len(row) >= 7 and len(row) % 3 == 1 and set(row[6::3]) <= {0, 1, 2}


def _is_turned_rectangle(row: Values) -> bool:
    return len(row) == 8 and all(abs(row[at] + row[at + 4] - row[at + 2] - row[at + 6]) < _SLACK / 10 for at in (0, 1))


def _could_be_box_with_points(row: Values) -> bool:
    x, y, width, height = row[:4]
    fits = max(abs(x - 0.5) + width / 2, abs(y - 0.5) + height / 2) <= 0.5 + _SLACK
    points = [point for point in zip(row[4::2], row[5::2], strict=True) if any(point)]  # 0 0 is a hidden point
    near = sum(abs(across - x) <= 0.6 * width and abs(down - y) <= 0.6 * height for across, down in points)
    # Two more numbers may also be a score and a first track id.
    return fits and (near >= _MOST_ROWS * len(points) or (len(row) == 6 and row[5].is_integer()))
