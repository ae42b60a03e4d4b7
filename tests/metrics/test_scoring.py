import contextlib
import io
from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from edgedet import boxes
from edgedet.data.dataset import Benchmark, FoundImage, LabelledBox, Sample
from edgedet.data.reader import read_dataset
from edgedet.detections import Detections
from edgedet.metrics.bootstrap import _resampled, paired_drop
from edgedet.metrics.scoring import ClassScores, default_metric, score
from tests.support import voc_xml, write

CLASSES = ("a", "b", "c")


def sample_of(objects, benchmark=Benchmark.OTHER):
    sample = Sample.of("s", Path("s.xml"), FoundImage(None, None), objects)
    sample.benchmark = benchmark
    return sample


def scene(seed, benchmark=Benchmark.OTHER, most_detections=40):
    """Boxes on a coarse grid, so that overlaps and scores often tie, and areas fall on the limits of COCO's sizes."""
    rng, samples, found = np.random.default_rng(seed), [], []

    def random_boxes(count):
        corners = rng.integers(-1, 4, (count, 2))
        return np.hstack([corners, corners + rng.integers(1, 9, (count, 2))]) * 16.0

    for _ in range(6):
        objects = [
            LabelledBox(CLASSES[rng.integers(2)], box, crowd=rng.random() < 0.1)
            for box in random_boxes(rng.integers(25))
        ]
        count = rng.integers(most_detections)
        samples.append(sample_of(objects, benchmark))
        found.append(Detections(random_boxes(count), rng.random(count).round(1), rng.integers(0, 3, count), CLASSES))
    return samples, found


def pycocotools_figures(samples, found):
    def table(rows):
        result = COCO()
        result.dataset = {
            "images": [{"id": place} for place in range(len(samples))],
            "categories": [{"id": place} for place in range(len(CLASSES))],
            "annotations": [{**row, "id": count} for count, row in enumerate(rows, 1)],
        }
        result.createIndex()
        return result

    def rows(image_id, xyxy, class_ids, key, values):
        for box, class_id, value in zip(xyxy, class_ids, values, strict=True):
            bbox = [*box[:2], *boxes.sides(box)]
            yield {"image_id": image_id, "category_id": class_id, "bbox": bbox, "area": boxes.areas(box), key: value}

    truth = [r for at, s in enumerate(samples) for r in rows(at, s.xyxy, s.class_ids(CLASSES), "iscrowd", s.difficult)]
    results = [r for at, each in enumerate(found) for r in rows(at, each.xyxy, each.class_ids, "score", each.scores)]
    with contextlib.redirect_stdout(io.StringIO()):
        reference = COCOeval(table(truth), table(results), "bbox")
        reference.evaluate(), reference.accumulate(), reference.summarize()
    return [None if value < 0 else value for value in reference.stats]


@pytest.mark.parametrize(("seed", "most_detections"), [*((seed, 60) for seed in range(12)), (12, 700)])
def test_cocos_figures_are_those_of_pycocotools(seed, most_detections, monkeypatch):
    monkeypatch.setattr("edgedet.metrics.matching._PAIRS_AT_ONCE", 100)
    samples, found = scene(seed, Benchmark.COCO, most_detections)
    assert list(score(samples, found).coco.values()) == pytest.approx(pycocotools_figures(samples, found), abs=1e-9)


@pytest.mark.parametrize(("benchmark", "expected"), [(Benchmark.OTHER, 1), (Benchmark.COCO, 26 / 101)])
def test_only_cocos_own_images_are_capped_at_100_boxes(benchmark, expected):
    xyxy = np.array([(x, y, x + 8, y + 8) for x in range(0, 200, 10) for y in range(0, 200, 10)], float)
    found = Detections(xyxy, np.linspace(1, 0.5, 400), np.zeros(400, int), CLASSES)
    assert score([sample_of([LabelledBox("a", box) for box in xyxy], benchmark)], [found]).map == pytest.approx(
        expected
    )


def test_each_classes_figures_at_the_best_or_a_given_threshold():
    def box(place):
        return [20.0 * place, 0, 20.0 * place + 10, 10]

    samples = [sample_of([LabelledBox(name, box(place)) for place, name in enumerate("aab")], Benchmark.VOC)]
    xyxy, scores = np.array([box(place) for place in (0, 7, 2, 8, 9, 6, 1)]), np.array([9, 8, 7, 4, 3, 2, 1]) / 10
    found = [Detections(xyxy, scores, np.array([0, 0, 1, 0, 0, 0, 0]), CLASSES)]
    result = score(samples, found)
    assert vars(result.threshold) == pytest.approx({"score": 0.7, "precision": 2 / 3, "recall": 2 / 3, "f1": 2 / 3})
    assert result.by_class == {
        "a": ClassScores(2, 0.5, 0.5, pytest.approx(2 / 3), pytest.approx((51 + 50 / 3) / 101)),
        "b": ClassScores(1, 1, 1, pytest.approx(1), pytest.approx(1)),
    }
    assert result.map == result.map50 == pytest.approx(5 / 6)
    only_a = score(samples, found, classes=["A"], threshold=0.85)
    assert (list(only_a.per_class), only_a.threshold.precision, only_a.threshold.recall) == (["a"], 1, 0.5)


@pytest.mark.parametrize("metric", ["voc", "voc07", "coco"])
def test_the_int8_check_measures_the_map_that_eval_shows(metric):
    samples, before = scene(0)
    after = [each[each.scores < 0.7] for each in before]
    full, less = (score(samples, found, metric=metric).map for found in (before, after))
    assert paired_drop(samples, before, after, metric)[:2] == pytest.approx((full, full - less))
    # Leaving an image out of a draw is the same as scoring without it.
    weights = np.array([[1, 1, 1, 1, 1, 1], [0, 1, 1, 0, 1, 1]]).T
    some = score(*([each[at] for at in (1, 2, 4, 5)] for each in (samples, before)), metric=metric).map
    assert _resampled(samples, before, metric, weights) == pytest.approx([full, some])


@pytest.mark.parametrize(
    ("folder", "metric", "benchmark"),
    [
        ("voc2007-fullsize", "voc07", Benchmark.VOC_2007),
        ("oracles/voc", "voc", Benchmark.VOC),
        ("bccd", "voc", Benchmark.VOC),
        ("kitti", "kitti", Benchmark.KITTI),
        ("coco-tiny", "coco", Benchmark.COCO),
        ("chess", "coco", Benchmark.OTHER),
    ],
)
def test_default_metrics(real_data, folder, metric, benchmark):
    samples = read_dataset(real_data / folder).samples
    assert (default_metric(samples), {sample.benchmark for sample in samples}) == (metric, {benchmark})


def test_a_set_that_only_copies_voc_2007s_layout_is_scored_all_point():
    write(Path("VOC2007/Annotations/000001.xml"), voc_xml([("person", 1, 1, 9, 9)], "<folder>VOC2007</folder>"))
    assert default_metric(read_dataset("VOC2007").samples) == "voc"
