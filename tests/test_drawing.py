import numpy as np
import pytest

from edgedet import lettering
from edgedet.drawing import class_colour, draw_boxes
from tests.support import blank, skip_outside_ci

WHITE = (255, 255, 255)


def test_a_large_box_gets_its_label_and_the_picture_is_not_changed():
    picture = blank(640, 480)
    drawn = draw_boxes(picture, np.array([[100, 100, 400, 400]]), np.array([3]), ["cat"], np.array([0.9]))
    label = lettering.tag("cat 0.90", class_colour(3), 14)
    np.testing.assert_array_equal(drawn[100 - len(label) : 100, 100 : 100 + label.shape[1]], label)
    assert (picture == 128).all() and tuple(drawn[400, 250]) == class_colour(3)


def test_labels_hide_no_small_object_and_a_key_names_the_class():
    corners = np.array([(x, y) for x in range(200, 500, 20) for y in range(200, 400, 20)])
    xyxy, count = np.hstack([corners, corners + 14]), len(corners)
    drawn = draw_boxes(blank(1280, 720), xyxy, np.zeros(count, int), ["pedestrian"] * count, np.full(count, 0.5))
    assert all((drawn[top + 2 : bottom - 1, left + 2 : right - 1] == 128).all() for left, top, right, bottom in xyxy)
    assert tuple(drawn[0, 0]) == class_colour(0)


@pytest.mark.parametrize("size_wh", [(1, 1), (8, 300), (300, 8)])
def test_any_picture_can_be_drawn_on(size_wh):
    drawn = draw_boxes(blank(*size_wh), np.array([[0, 0, *size_wh]]), np.array([0]), ["a\nb" * 99])
    assert drawn.shape[1::-1] == size_wh and tuple(drawn[0, 0]) == class_colour(0)


@pytest.mark.parametrize("pair", [("café", "cafè"), ("кот", "кит"), ("γάτα", "γάλα"), ("猫", "犬"), ("قط", "قل")])
def test_names_in_any_script_look_different(pair):
    if not lettering._font_with("éк"):
        skip_outside_ci("DejaVu Sans is not installed")
    assert not np.array_equal(*(lettering.tag(name, WHITE, 20) for name in pair))


def test_letters_that_no_font_has_are_drawn_as_codes():
    np.testing.assert_array_equal(lettering.tag("é\U000f0001", WHITE, 20), lettering.tag(r"e\U000f0001", WHITE, 20))
