import pytest

from edgedet import EdgedetError
from edgedet.train.recipe import Recipe, read_recipe, shipped_recipes
from edgedet.train.trainer import learning_rate
from tests.support import write

USUAL = Recipe(size="fit", epochs=60, steps=2000, batch_size=8, freeze=["backbone.1"], augmentation={"mosaic": 0.1})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", USUAL),
        ("classes: [cat]", USUAL.replace(classes=["cat"])),
        ("freeze: []\nsize: 320", USUAL.replace(freeze=[], size="320")),
        ("augmentation: {flip: false}", USUAL.replace(augmentation={"mosaic": 0.1, "flip": False})),
        ("epochs: 3", USUAL.replace(epochs=3, steps=1)),
        ("steps: 7", USUAL.replace(epochs=0, steps=7)),
        ("inherit: false\nbatch_size: 4", Recipe(batch_size=4)),
    ],
)
def test_a_recipe_changes_only_the_fields_that_it_states(tmp_path, text, expected):
    assert read_recipe(write(tmp_path / "r.yaml", text), USUAL) == expected


@pytest.mark.parametrize(("text", "cause"), [("- a", "not a recipe"), ("inherit: 3", "inherit"), ("rate: 1", "rate")])
def test_a_wrong_recipe_is_named_with_its_cause(tmp_path, text, cause):
    with pytest.raises(EdgedetError, match=f"r.yaml.*{cause}"):
        read_recipe(write(tmp_path / "r.yaml", text), USUAL)


@pytest.mark.parametrize("name", [name for name in shipped_recipes() if not name.startswith("default")])
def test_a_papers_or_a_shipped_runs_recipe_does_not_change_with_the_defaults(name):
    assert read_recipe(name, USUAL) == read_recipe(name)


@pytest.mark.parametrize(
    ("name", "progress", "step", "rate"),
    [
        ("default", 0, 9, 0.002 * 10 / 40),
        ("default", 0.5, 500, 0.001),
        ("default", 1, 1000, 0),
        ("fire-frd-kitti", 0.33, 39_000, 1e-3),
        ("fire-frd-kitti", 0.5, 60_000, 1e-4),
        ("fire-frd-kitti", 0.7, 84_000, 1e-5),
        ("dualnet-voc", 0.25, 25_000, 0.002 * 0.7**2),
    ],
)
def test_the_learning_rate_warms_up_and_then_falls(name, progress, step, rate):
    assert learning_rate(read_recipe(name), progress, step) == pytest.approx(rate)
