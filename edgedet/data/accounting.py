"""Each file that no reader used becomes a problem, or is counted as skipped."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from edgedet.data.dataset import DONT_CARE, Sample
from edgedet.data.formats.labels import Labels
from edgedet.data.formats.rows import NOT_LABELS
from edgedet.data.images import IMAGE_SUFFIXES
from edgedet.data.names import split_name
from edgedet.data.tree import BROKEN_LINKS, suffix_of

NO_IMAGES = "no images were found; if they lie elsewhere, give --images DIR"


def settle_shared_images(labels: Labels) -> None:
    """If c1/000.jpg is missing, its labels must not land on c2/000.jpg, which has its own."""
    by_image = defaultdict(list)
    for sample in labels.samples:
        if sample.image:
            by_image[sample.image].append(sample)
    for image, samples in by_image.items():
        if samples[1:]:
            best = max(labels.closeness.get(sample, 0) for sample in samples)
            for sample in samples:
                if labels.closeness.get(sample, 0) < best:
                    sample.image = sample.size_wh = None
            if len(files := [sample.label_file.name for sample in samples if sample.image]) > 1:
                labels.report(image, "the image is labelled more than once, and counts each time", ", ".join(files[:3]))


def report_empty_files(labels: Labels, label_files: Sequence[Path]) -> None:
    heard_of = {sample.label_file for sample in labels.samples} | {problem.file for problem in labels.problems}
    for file in label_files:
        if file not in heard_of:
            labels.report(file, "the file lists no images")


def account_for_files(labels: Labels, label_files: Sequence[Path]) -> None:
    tree, label_suffixes = labels.tree, set(map(suffix_of, label_files))
    for link in tree.skipped.pop(BROKEN_LINKS, []):
        labels.report(link, "the link leads nowhere", blocks=suffix_of(link) in label_suffixes)
    for file in tree.files:
        if file in labels.opened or (suffix := suffix_of(file)) in IMAGE_SUFFIXES:
            continue
        is_known = NOT_LABELS.fullmatch(file.stem) or "imagesets" in map(str.lower, file.parts[-3:-1])
        if suffix in label_suffixes and not is_known:
            labels.report(file, f"the file was not read, as it does not hold this set's {labels.format} labels")
        else:
            labels.skip(f"{suffix or 'other'} files", file)
    _account_for_images(labels)


def report_missing_boxes(labels: Labels, splits: Mapping[str, Sequence[Sample]]) -> None:
    def has_boxes(samples: Sequence[Sample]) -> bool:
        return any(label != DONT_CARE for sample in samples for label in sample.labels)

    if not has_boxes(labels.samples):
        labels.report(labels.tree.path, "the set has no boxes, so there is nothing to train on or to score")
        return
    for name, samples in splits.items():
        if not has_boxes(samples):
            labels.report(samples[0].label_file, "a split has no boxes", name)


def _account_for_images(labels: Labels) -> None:
    tree = labels.tree
    if not tree.images:
        labels.report(tree.path, NO_IMAGES)
        return
    for sample in labels.samples:
        if sample.image is None:
            labels.report(sample.label_file, "the image is missing, so its labels are left out", sample.name)
    unused = [image for image in tree.images if image not in labels.opened]
    own = set(tree.files) if unused else set()
    folders = {split_name(str(sample.image))[0] for sample in labels.samples} if unused else set()
    for image in unused:
        if split_name(str(image))[0] in folders or (image in own and image not in tree.masks):
            labels.report(image, "the image has no labels, so it is left out")
        else:
            labels.skip("masks and second views" if image in tree.masks else "images in other folders", image)
    for image in set(tree.files).difference(tree.images) if tree.has_own_image_folder else ():
        labels.skip("images outside --images", image, suffix_of(image) in IMAGE_SUFFIXES)
