import cv2
import numpy as np
import pytest
import torch

from edgedet import EdgedetError
from edgedet.data.reader import read_dataset
from edgedet.train.batches import Batches, Layouts
from edgedet.train.gpu_images import GpuImages
from edgedet.train.recipe import Augmentation, Recipe
from edgedet.train.teacher_targets import COMPONENTS
from tests.support import PHOTOS, small_spec, voc_xml, write

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU that PyTorch can use")


@pytest.fixture
def samples(tmp_path):
    """Photos of several sizes, and one whose pixels cannot be read."""
    for number, photo in enumerate(PHOTOS.values()):
        write(tmp_path / f"{number}.png", cv2.resize(cv2.imread(str(photo)), (90 + 50 * number, 200 - 30 * number)))
        write(tmp_path / f"{number}.xml", voc_xml([("red", 11, 11, 60, 70), ("green", 31, 41, 80, 90)]))
    found = read_dataset(tmp_path).samples
    write(tmp_path / "1.png", b"damaged")
    return found


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
@pytest.mark.parametrize(("mixup", "crop_wh"), [(0, None), (0.5, (64, 48))])
def test_batches_painted_by_pytorch_equal_those_painted_by_opencv(samples, device, mixup, crop_wh):
    recipe = Recipe(batch_size=12, augmentation=Augmentation(mosaic=0.5, mixup=mixup))
    layouts = Layouts(samples, small_spec(input_wh=(128, 96)), recipe, crop_wh)
    features = torch.from_numpy(np.random.default_rng(0).normal(size=(len(samples), 4, 5, COMPONENTS))).half()
    images = GpuImages(layouts, features, torch.device(device))
    actual, expected = images.paint(images.plans[3, 0.0]), Batches(layouts, features)[3, 0.0]
    error = (actual.images.cpu().float() - expected.images).abs()
    assert error.max() <= 8 and error.mean() < 0.5  # OpenCV rounds positions to a 32nd of a pixel
    torch.testing.assert_close(actual.targets, expected.targets)
    torch.testing.assert_close(actual.teacher_targets.cpu(), expected.teacher_targets, atol=1e-4, rtol=0)


def test_images_that_do_not_fit_are_refused_with_the_way_out(samples, monkeypatch):
    def full(*sizes, **options):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(torch, "empty", full)
    with pytest.raises(EdgedetError, match=r"4 training images do not fit.*gpu_images: false"):
        GpuImages(Layouts(samples, small_spec(), Recipe()), None, torch.device("cpu"))
