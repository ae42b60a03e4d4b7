from textwrap import fill
from typing import Annotated

from typer import Option

from edgedet.cli import options
from edgedet.cli.console import print_json, print_table, say
from edgedet.units import count


def info(
    model: options.Model,
    classes: Annotated[int | None, Option(help="Count it with this many classes.")] = None,
    size: options.Size = None,
    device: Annotated[
        str | None, Option(help="A board, such as orin-nano, to give the least possible time for.")
    ] = None,
    layers: Annotated[bool, Option("--layers", help="List each layer too.")] = False,
    as_json: options.Json = False,
) -> None:
    """Show a model's input, classes, size and cost.

    edgedet info edgedet-n-voc
    edgedet info dualnet-300-voc --layers --device orin-nano
    """
    from edgedet.bench.info import describe
    from edgedet.bench.roofline import roofline_floor
    from edgedet.spec import UnimportedSpec

    spec, cost = describe(model, classes=classes, size=size)
    floor = roofline_floor(spec, cost, device) if device else None
    if as_json:
        print_json({**spec.model_dump(exclude={"trained_on"}), **cost.model_dump(), "floor": floor})
        return
    if isinstance(spec, UnimportedSpec):
        inputs = (f"{each.name}, {each.dtype} {each.shape}" for each in spec.inputs)
        say(f"Not imported. It takes {'; '.join(inputs)}")
    else:
        (width, height), weights = spec.input_wh, "trained" if spec.trained else "UNTRAINED"
        say(f"{spec.architecture}, {weights}, {spec.precision.upper()}, {width}x{height} input")
        say(fill(f"{len(spec.classes)} classes: {', '.join(spec.classes)}", 80, subsequent_indent="  "))
    say(f"{count(cost.parameters)} parameters, {count(cost.macs)} Multiply-Adds per image")
    if floor:
        floors = ", ".join(f"{name.upper()} {ms:.2f} ms" for name, ms in floor.floor_ms.items())
        say(f"Least possible time on the {floor.device}: {floors}")
        say(fill(floor.note, 80))
        for precision in floor.no_gain_from:
            say(f"{precision.upper()} will not help on this board.")
    if layers:
        rows = [
            [
                layer.name,
                f"{'x'.join(map(str, layer.kernel))}/{layer.stride[0]}",
                "x".join(map(str, layer.output_chw)),
                count(layer.parameters),
                count(layer.macs),
            ]
            for layer in cost.layers
        ]
        print_table(["Layer", "Kernel", "Output", "Parameters", "Multiply-Adds"], rows)
