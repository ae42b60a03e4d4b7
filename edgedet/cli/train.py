import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from edgedet.cli import options
from edgedet.cli.console import print_json, progress_bar, say
from edgedet.cli.data import LabelLayout
from edgedet.errors import require_extra


def train(
    out: Annotated[Path, Option(metavar="DIR", help="The run's folder, which gets best.safetensors.")],
    model: Annotated[
        str | None,
        Argument(
            metavar="MODEL",
            help="Shipped weights, a checkpoint or an architecture.",
            autocompletion=options.model_names,
        ),
    ] = None,
    data: Annotated[list[Path] | None, Option(metavar="PATH", help="Labelled images: one set or several.")] = None,
    more_data: Annotated[list[Path] | None, Argument(hidden=True, metavar="PATH")] = None,
    images: options.ImageFolder = None,
    label_layout: LabelLayout = None,
    split: Annotated[str, Option(metavar="A,B", help="Splits to train on. Default: train.")] = "",
    val_split: Annotated[
        str | None, Option(metavar="NAME", help="The split that picks the best weights. Default: val.")
    ] = None,
    classes: Annotated[str, Option(metavar="A,B", help="Classes to learn. Default: all in the data.")] = "",
    epochs: Annotated[int | None, Option(metavar="N", help="Passes over the data. Default: the recipe's.")] = None,
    minutes: Annotated[float | None, Option(metavar="M", help="Fit the whole run into this time.")] = None,
    recipe: Annotated[str | None, Option(metavar="FILE", help="A YAML file of settings, or a shipped one.")] = None,
    size: Annotated[str | None, Option(metavar="WxH", help="The input size. Default: chosen from the data.")] = None,
    init: Annotated[
        str | None, Option(metavar="FILE", help="Start from whichever layers of this checkpoint fit.")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Continue the run in --out. It needs no MODEL or --data.")] = False,
    device: Annotated[str | None, Option(metavar="NAME", help="cpu or cuda. Default: the best one present.")] = None,
    as_json: options.Json = False,
) -> None:
    """Train a model on labelled images.

    edgedet train edgedet-n-coco --data my-labels/ --out run --minutes 8
    edgedet train --resume --out run
    """
    require_extra("train", "Training")
    from edgedet.export.api import prepare_export
    from edgedet.train.run import train as run_training

    sets = (data or []) + (more_data or [])
    with progress_bar("Training") as on_step:
        result = run_training(
            model,
            sets,
            out,
            images=images,
            label_layout=label_layout,
            splits=split,
            val_split=val_split,
            classes=classes,
            epochs=epochs,
            minutes=minutes,
            recipe=recipe,
            size=size,
            init=init,
            resume=resume,
            device=device,
            on_step=on_step,
        )
    if result:
        prepare_export(result.checkpoint)
    if result and as_json:
        print_json(result)
    elif result:
        say(f"Trained for {result.epochs:.1f} epochs in {result.minutes:.1f} minutes.")
        say(f"Best on val: AP50 {result.map50:.3f}, AP50:95 {result.map50_95:.3f}")
        say(f"Wrote {result.checkpoint}")
        scoring = ["edgedet", "eval", result.checkpoint, "--data", sets[0] if sets else "PATH"]
        for option, value in (("--images", images), ("--label-layout", label_layout)):
            scoring += [option, value] if value else []
        say(f"Next: {shlex.join(map(str, scoring))}")
