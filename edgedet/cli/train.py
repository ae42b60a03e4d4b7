from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from edgedet.cli import options
from edgedet.cli.console import print_json, progress_bar, say
from edgedet.errors import require_extra


def train(
    model: options.Model,
    data: Annotated[list[Path], Option(help="Labelled images. Give several paths, or repeat the option.")],
    out: Annotated[Path, Option(help="The run's folder.")],
    more_data: Annotated[list[Path] | None, Argument(hidden=True, metavar="")] = None,
    images: options.ImageFolder = None,
    split: Annotated[str, Option(help="Splits to train on, such as train,extra. Default: train.")] = "",
    val_split: Annotated[str | None, Option(help="The split that picks the best weights. Default: val.")] = None,
    epochs: Annotated[int | None, Option(min=1, help="Passes over the data. Default: the recipe's.")] = None,
    minutes: Annotated[float | None, Option(min=0.001, help="Fit the whole schedule into this time.")] = None,
    recipe: Annotated[str | None, Option(help="A recipe's name or YAML file.")] = None,
    size: options.Size = None,
    init: Annotated[str | None, Option(help="Start from whichever layers of this checkpoint fit.")] = None,
    resume: Annotated[bool, Option("--resume", help="Continue the run in --out.")] = False,
    device: Annotated[str | None, Option(help="cpu or cuda. Default: the best one present.")] = None,
    as_json: options.Json = False,
) -> None:
    """Train a model on labelled images, and write OUT/best.safetensors."""
    require_extra("train", "Training")
    from edgedet.train.run import train as run_training

    with progress_bar("Training") as on_step:
        result = run_training(
            model,
            data + (more_data or []),
            out,
            images=images,
            splits=[name for name in split.split(",") if name],
            val_split=val_split,
            epochs=epochs,
            minutes=minutes,
            recipe=recipe,
            size=size,
            init=init,
            resume=resume,
            device=device,
            on_step=on_step,
        )
    if result and as_json:
        print_json(result)
    elif result:
        say(f"Trained for {result.epochs:.1f} epochs in {result.minutes:.1f} minutes.")
        say(
            f"Best validation mAP: {result.map50:.3f} at IoU 0.5, {result.map50_95:.3f} over 0.5 to 0.95. "
            f"Wrote {result.checkpoint}"
        )
