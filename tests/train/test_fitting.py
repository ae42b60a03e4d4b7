import pytest

from edgedet import catalog
from edgedet.data.reader import read_dataset
from edgedet.train.fitting import crop_size, fit_spec
from edgedet.train.recipe import Recipe, read_recipe
from tests.support import blank, voc_xml, write


@pytest.mark.parametrize(
    ("model", "size", "side", "minutes", "input_wh", "crop_wh"),
    [
        ("edgedet-n", "fit", 12, None, (352, 256), None),
        ("edgedet-n", "96x128", 12, None, (96, 128), None),
        ("edgedet-n", "auto", 200, None, (352, 256), None),
        ("edgedet-n", "auto", 30, None, (480, 352), (256, 256)),
        ("edgedet-n", "auto", 8, None, (640, 480), (256, 256)),
        ("edgedet-n", "auto", 8, 0.5, (352, 256), None),
        ("edgedet-n", "640x480", 400, None, (640, 480), None),
        ("dualnet-300", "640x480", 8, None, (1280, 960), None),
    ],
)
def test_the_input_and_the_crops_suit_the_objects(tmp_path, model, size, side, minutes, input_wh, crop_wh):
    write(tmp_path / "a.jpg", blank(640, 480))
    write(tmp_path / "a.xml", voc_xml([("thing", 11, 11, 10 + side, 10 + side)]))
    dataset, recipe = read_dataset(tmp_path), Recipe(size=size, crops=True)
    spec = fit_spec(catalog.default_spec(model), recipe, [dataset], dataset.samples, minutes=minutes)
    assert (spec.input_wh, crop_size(spec, recipe, dataset.samples)) == (input_wh, crop_wh)


def test_without_crops_the_input_grows_to_twice_its_pixels_at_most(tmp_path):
    write(tmp_path / "a.jpg", blank(640, 480))
    write(tmp_path / "a.xml", voc_xml([("small", 11, 11, 18, 18)] * 4 + [("large", 1, 1, 600, 400)]))
    dataset = read_dataset(tmp_path)
    spec = fit_spec(catalog.default_spec("edgedet-n"), read_recipe("default-n"), [dataset], dataset.samples)
    assert spec.input_wh == (480, 384)
