from typing import Annotated

from typer import Option

from edgedet.cli import options
from edgedet.cli.console import print_json, print_table, say


def info(
    model: options.Model,
    classes: Annotated[int | None, Option(help="Count it with this many classes.")] = None,
    size: options.Size = None,
    device: Annotated[str | None, Option(help="A board, such as orin-nano, to give the roofline floor for.")] = None,
    as_json: options.Json = False,
) -> None:
    """Show a model's parameters and Multiply-Adds, in all and by layer."""
    from edgedet.bench.info import describe
    from edgedet.bench.roofline import roofline_floor
    from edgedet.spec import UnimportedSpec

    spec, cost = describe(model, classes=classes, size=size)
    floor = roofline_floor(spec, cost, device) if device else None
    if as_json:
        print_json({**spec.model_dump(exclude={"trained_on"}), **cost.model_dump(), "floor": floor})
        return
    rows = [
        [
            layer.name,
            f"{'x'.join(map(str, layer.kernel))}/{layer.stride[0]}",
            "x".join(map(str, layer.output_chw)),
            f"{layer.parameters:,}",
            f"{layer.macs:,}",
        ]
        for layer in cost.layers
    ]
    print_table(["Layer", "Kernel", "Output", "Parameters", "Multiply-Adds"], rows)
    if isinstance(spec, UnimportedSpec):
        inputs = (f"{each.name}, {each.dtype} {each.shape}" for each in spec.inputs)
        say(f"Not imported. It takes {'; '.join(inputs)}")
    else:
        (width, height), weights = spec.input_wh, "trained" if spec.trained else "UNTRAINED"
        say(f"{spec.architecture}, {weights}, {spec.precision.upper()}, {width}x{height} input")
        say(f"{len(spec.classes)} classes: {', '.join(spec.classes)}")
    say(f"{cost.parameters:,} parameters and {cost.macs:,} Multiply-Adds (convolutions and matrix products)")
    if floor:
        floors = ", ".join(f"{name.upper()} {ms:.2f} ms" for name, ms in floor.floor_ms.items())
        say(f"Floor on the {floor.device}: {floors}")
        say(floor.note)
        for precision in floor.no_gain_from:
            say(f"{precision.upper()} will not help on this board.")
