import pytest

from edgedet import EdgedetError
from edgedet.data import roles
from edgedet.data.reader import read_dataset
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
