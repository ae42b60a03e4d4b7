from edgedet.cli import options
from edgedet.cli.console import print_json, print_table, say


def models(as_json: options.Json = False) -> None:
    """List the shipped weights and the architectures.

    edgedet models
    """
    from edgedet import catalog

    listed = catalog.list_models()
    if as_json:
        print_json({"models": listed})
        return
    say("Trained weights, ready to use or to train further:")
    print_table(
        ["Model", "Classes", "Input", "File", "Frame", "Accuracy"],
        [
            [
                each.name,
                str(each.classes),
                "{}x{}".format(*each.input_wh),
                f"{each.megabytes:.1f} MB",
                f"{each.frame_ms} ms",
                f"{each.score:.3f} {each.metric}",
            ]
            for each in listed
            if each.trained
        ],
    )
    for each in listed:
        if each.trained:
            say(f"  {each.name}: {each.summary}")
    say("\nThe times are for two CPU cores. To time a model here: edgedet bench MODEL")
    say("\nArchitectures, to train or to time:")
    rows = [[each.name, "{}x{}".format(*each.input_wh), each.summary] for each in listed if not each.trained]
    print_table(["Model", "Input", "What it is"], rows, text_columns=3)
    say("Settings follow a name, as in fire-frd:bypass=off,size=300x300,classes=20")
    for each in listed:
        for place, (key, values) in enumerate(each.options.items()):
            say(f"  {'' if place else each.name:<13}{key}={'|'.join(values)}")
