from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgedet import boxes
from edgedet.data.reader import read_dataset
from edgedet.train import reading
from edgedet.train.augment import Source, augment, blend
from edgedet.train.batches import Batches, Layouts, augmentation_at, training_size
from edgedet.train.painting import paint
from edgedet.train.recipe import Augmentation, Recipe, read_recipe
from tests.support import blank, small_spec, voc_xml, write

STILL = Augmentation(flip=False, zoom=(1, 1), stretch=1, colour=0, mosaic=0)


def source_of(bgr, xyxy, class_ids):
    return Source(0, bgr, np.divide(xyxy, bgr.shape[1::-1] * 2), np.array(class_ids))


def batches_of(samples, recipe, **options):
    return Batches(Layouts(samples, small_spec(), recipe), **options)


@given(st.integers(0, 10**6), st.sampled_from([1, 4]))
def test_boxes_move_with_their_pixels(seed, count):
    bgr = np.zeros((90, 150, 3), np.uint8)
    bgr[20:60, 30:80] = 255
    source = source_of(bgr, [[30, 20, 80, 60]], [0])
    result = augment([source] * count, (128, 96), Augmentation(colour=0), np.random.default_rng(seed))
    assert (boxes.sides(result.xyxy) >= 2).all()
    assert (result.xyxy == boxes.clip(result.xyxy, (128, 96))).all()
    for left, top, right, bottom in result.xyxy.round().astype(int):
        assert (paint(result)[top + 1 : bottom - 1, left + 1 : right - 1] > 200).all()
    if count == 1 and len(result.xyxy):
        rows, columns = np.nonzero(paint(result)[..., 0] > 180)
        np.testing.assert_allclose(
            [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], result.xyxy[0], atol=1.3
        )


def test_a_blend_shows_both_pictures_and_keeps_all_their_boxes():
    sources = (source_of(np.full((8, 8, 3), 100 * n, np.uint8), [[n, 0, 8, 8]] * n, [n] * n) for n in (1, 2))
    both = blend(*(augment([source], (8, 8), STILL, np.random.default_rng(0)) for source in sources))
    assert (paint(both) == 150).all() and both.class_ids.tolist() == both.xyxy[:, 0].tolist() == [1, 2, 2]


def targets_of(folder, objects):
    write(folder / "a.jpg", blank(96, 96))
    write(folder / "a.xml", voc_xml(objects))
    dataset = read_dataset(folder)
    targets = batches_of(dataset.samples, Recipe(batch_size=2, augmentation=STILL))[0, 0.0].targets
    return targets.xyxy[targets.image_ids == 0].tolist(), [str(problem) for problem in dataset.problems]


def test_empty_boxes_are_named_and_never_reach_the_loss(tmp_path):
    xyxy, problems = targets_of(
        tmp_path, [("red", 5, 5, 5, 5), ("red", 40, 9, 20, 30), ("red", 200, 1, 300, 9), ("red", 11, 11, 40, 40)]
    )
    assert xyxy == [[19, 8, 40, 30], [10, 10, 40, 40]]  # swapped corners are sorted
    assert sum("a.xml" in problem and "leaves it out" in problem for problem in problems) == 2


def test_labels_that_count_from_zero_or_overhang_are_clipped_and_reported(tmp_path):
    xyxy, problems = targets_of(tmp_path, [("red", 0, 0, 30, 30), ("red", 1, 1, 30, 30), ("red", 61, 61, 120, 96)])
    assert xyxy == [[0, 0, 30, 30], [0, 0, 30, 30], [60, 60, 96, 96]]
    assert len(problems) == 1 and "red at 60, 60, 120, 96" in problems[0] and "clips it" in problems[0]


@given(st.integers(0, 10**6))
def test_a_crop_keeps_the_scale_and_its_box_lies_on_the_object(seed):
    bgr = np.zeros((400, 600, 3), np.uint8)
    bgr[300:320, 500:530] = 255
    source, settings = source_of(bgr, [[500, 300, 530, 320]], [0]), STILL.replace(flip=True)
    rng = np.random.default_rng(seed)
    crops = [augment([source], (160, 128), settings, rng, (600, 400)) for _ in range(30)]
    assert all((paint(crop) == 0).mean() > 0.9 for crop in crops)  # no grey padding
    whole = [crop for crop in crops if len(crop.xyxy) and np.allclose(boxes.sides(crop.xyxy), [30, 20])]
    assert len(whole) >= 10  # by chance alone, about two
    for crop in whole:
        rows, columns = np.nonzero(paint(crop)[..., 0] > 127)
        np.testing.assert_allclose([columns.min(), rows.min()], crop.xyxy[0, :2], atol=1)


def test_crops_are_aimed_at_a_rare_object_as_often_as_at_a_crowd():
    xyxy = np.array([[10.0, 10, 30, 30]] * 19 + [[560, 360, 580, 380]])
    source, rng = source_of(np.zeros((400, 600, 3), np.uint8), xyxy, np.arange(20) // 19), np.random.default_rng(0)
    shown = [set(augment([source], (128, 128), STILL, rng, (600, 400)).class_ids) for _ in range(200)]
    assert min(shown.count({0}), shown.count({1})) > 50


@pytest.mark.parametrize(("cache_bytes", "reads"), [(0, 16), (96 * 96 * 3, 9), (10**6, 2)])
def test_cached_images_give_the_same_batches_with_fewer_reads(tmp_path, monkeypatch, cache_bytes, reads):
    for number in range(2):
        write(tmp_path / f"{number}.png", np.random.default_rng(number).integers(0, 256, (96, 96, 3), np.uint8))
        write(tmp_path / f"{number}.xml", voc_xml([("red", 11, 11, 40, 40)]))
    given = read_dataset(tmp_path).samples, Recipe(batch_size=16, augmentation=Augmentation(mosaic=0))
    expected, read = batches_of(*given)[0, 0.0], Mock(wraps=reading.read_reduced)
    monkeypatch.setattr(reading, "read_reduced", read)
    actual = batches_of(*given, cache_bytes=cache_bytes)[0, 0.0]
    assert actual.images.equal(expected.images) and actual.targets.xyxy.equal(expected.targets.xyxy)
    assert read.call_count == reads


def test_a_large_photo_is_decoded_smaller_and_its_boxes_follow(tmp_path):
    write(tmp_path / "a.jpg", blank(960, 480))
    write(tmp_path / "a.xml", voc_xml([("red", 101, 101, 500, 300)]))
    batch = batches_of(read_dataset(tmp_path).samples, Recipe(batch_size=2, augmentation=STILL))[0, 0.0]
    np.testing.assert_allclose(batch.targets.xyxy[0], [10, 20, 50, 60], atol=1e-4)


def test_balance_shows_a_rare_class_more_often(tmp_path):
    for number in range(10):
        write(tmp_path / f"{number}.jpg", blank(96 + number, 96))
        write(tmp_path / f"{number}.xml", voc_xml([("red" if number else "green", 11, 11, 40, 40)]))
    samples = read_dataset(tmp_path).samples
    for balance, greens in ((0, {1}), (0.5, {2, 3}), (1, {5})):
        drawn = batches_of(samples, Recipe(batch_size=10, balance=balance, augmentation=STILL))
        assert {int(drawn[number, 0.0].targets.class_ids.sum()) for number in range(6)} == greens


def test_a_small_start_grows_to_the_input_size():
    spec, recipe = small_spec("edgedet-n", input_wh=(320, 288)), Recipe(small_start=0.7)
    sizes = [training_size(spec, recipe, progress) for progress in (0, 0.5, 0.65, 0.9, 1)]
    assert sizes == [(224, 192), (224, 192), (256, 224), (320, 288), (320, 288)]


@pytest.mark.parametrize(
    ("own", "epoch", "progress", "zoom", "mixup"),
    [
        ("{}", 10, 0.5, (0.8, 1.3), 0),
        ("{}", 50, 0.5, (0.64, 1.69), 0.3),
        ("{}", 50, 0.99, (0.8, 1.3), 0),
        ("{mixup: 0}", 50, 0.5, (0.8, 1.3), 0),
    ],
)
def test_augmentation_grows_after_many_epochs_unless_a_recipe_states_it(tmp_path, own, epoch, progress, zoom, mixup):
    (path := tmp_path / "recipe.yaml").write_text(f"augmentation: {own}")
    settings = augmentation_at(read_recipe(path, read_recipe("default-n")).augmentation, epoch, progress)
    assert (*settings.zoom, settings.mixup) == pytest.approx((*zoom, mixup))
