import shutil

import pytest

from edgedet import EdgedetError
from edgedet.data import roles
from edgedet.data.classes import scoring_classes, training_classes
from edgedet.data.reader import read_dataset, read_datasets
from tests.support import blank, voc_xml, write, write_squares


def splits_in(samples):
    return {sample.name.split("-")[0] for sample in samples}


def test_several_folders_train_together_and_never_on_val_or_test(squares, tmp_path):
    extra = write_squares(tmp_path, [("extra", 4)])
    training, validation = roles.training_and_validation([read_dataset(squares), read_dataset(extra)])
    assert (len(training), splits_in(training), splits_in(validation)) == (12, {"train", "extra"}, {"val"})


def test_a_test_image_listed_in_train_too_is_not_trained_on(tmp_path):
    lists = write_squares(tmp_path) / "ImageSets/Main"
    write(lists / "train.txt", (lists / "train.txt").read_text() + "\ntest-0-0")
    write(lists / "red_train.txt", "val-0-0  1\nval-0-1 -1")
    assert splits_in(roles.training_and_validation([read_dataset(tmp_path)])[0]) == {"train"}


def test_training_on_val_holds_out_other_images(squares):
    training, validation = roles.training_and_validation([read_dataset(squares)], ["train", "valid"])
    assert validation and not set(training) & set(validation)
    assert "test" not in splits_in(training + validation)


def test_an_unknown_split_lists_the_known(squares):
    with pytest.raises(EdgedetError, match=r"no split 'dev'.*test, train, val"):
        roles.training_and_validation([read_dataset(squares)], ["dev"])


def add_unsplit(folder, numbers):
    for number in numbers:
        write(folder / f"{number}.png", blank(30 + number))
        write(folder / f"{number}.xml", voc_xml([("cat", 1, 1, 20, 20)]))
    return read_dataset(folder)


def test_a_made_up_split_is_stable_as_images_are_added(tmp_path):
    before, after = add_unsplit(tmp_path, range(50)), add_unsplit(tmp_path, range(50, 100))
    assert 10 <= len(after.splits["val"]) <= 30
    for split in ("train", "val"):
        assert {each.name for each in before.splits[split]} < {each.name for each in after.splits[split]}


def test_an_unsplit_set_is_scored_whole_unless_the_model_learnt_from_it(tmp_path):
    dataset = add_unsplit(tmp_path, range(20))
    assert roles.default_scoring_split(dataset, ()) == "all"
    assert roles.default_scoring_split(dataset, roles.sketch(dataset.splits["train"])) == "val"


def test_a_copy_of_a_test_image_is_never_trained_or_validated_on(tmp_path):
    first = write_squares(tmp_path / "first")
    second = write_squares(tmp_path / "second", [("train", 3), ("val", 2)], seed=1)
    for root, name in ((first, "train-0-0"), (second, "train-1-0"), (second, "val-1-0")):
        shutil.copy(first / "JPEGImages/test-0-1.jpg", root / f"JPEGImages/{name}.jpg")
    for splits in ((), ["train"], ["train", "val"]):
        training, validation = roles.training_and_validation(read_datasets([first, str(second)]), splits)
        assert {each.name for each in training + validation}.isdisjoint({"train-0-0", "train-1-0", "val-1-0"})
        assert len(training + validation) == 13


def test_images_elsewhere_serve_only_the_set_that_lacks_its_own(tmp_path, caplog):
    first, second = (write_squares(tmp_path / str(seed), [("train", 4), ("val", 1)], seed) for seed in (0, 1))
    photos = shutil.move(second / "JPEGImages", tmp_path / "photos")
    caplog.set_level("INFO", "edgedet")
    assert len(roles.training_and_validation(read_datasets([first, second], photos))[0]) == 8
    assert caplog.text.count("gives 4 images to train on and 1 to validate on") == 2
    with pytest.raises(EdgedetError, match="--images"):
        roles.training_and_validation(read_datasets([first, second]))


def test_a_set_with_only_train_is_scored_on_what_training_held_out(tmp_path):
    dataset = read_dataset(write_squares(tmp_path, [("train", 20)]))
    training, validation = roles.training_and_validation([dataset])
    assert roles.scoring_samples(dataset, None, roles.sketch(training)) == ("held-out", validation)
    with pytest.raises(EdgedetError, match="--split all"):
        roles.scoring_samples(dataset, None, roles.sketch(dataset.samples))
    assert roles.scoring_samples(dataset, "all", roles.sketch(dataset.samples))[1] == dataset.samples


def test_the_threshold_is_chosen_on_val_unless_val_is_scored(squares):
    dataset = read_dataset(squares)
    assert roles.threshold_samples(dataset, dataset.splits["test"]) == dataset.splits["val"]
    assert roles.threshold_samples(dataset, dataset.samples) == []


def test_classes_are_chosen_by_name_and_none_is_dropped_unseen(squares, caplog):
    dataset = read_dataset(squares)
    assert training_classes([dataset], dataset.samples, "RED", known=["red", "person"]) == ("red",)
    assert "no longer detect: person" in caplog.text and "not chosen: green" in caplog.text
    with pytest.raises(EdgedetError, match=r"no class 'blue'.*green, red"):
        training_classes([dataset], dataset.samples, ["blue"])
    assert scoring_classes(dataset, ["Red", "person"], "red") == ("Red",)
    with pytest.raises(EdgedetError, match="model has no class 'green'"):
        scoring_classes(dataset, ["Red", "person"], "green")


def test_a_set_with_no_usable_box_cannot_be_trained_on(tmp_path):
    write(tmp_path / "a.png", blank())
    write(tmp_path / "a.xml", voc_xml([("cat", 500, 1, 600, 9), ("cat", 5, 5, 5, 5)]))
    dataset = read_dataset(tmp_path)
    with pytest.raises(EdgedetError, match="no boxes"):
        training_classes([dataset], dataset.samples)
