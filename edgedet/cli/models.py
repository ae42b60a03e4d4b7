from edgedet.cli import options
from edgedet.cli.console import print_json, print_table, say


def models(as_json: options.Json = False) -> None:
    """List the shipped weights and the architectures."""
    from edgedet.bench.info import list_models

    listed = list_models()
    if as_json:
        print_json({"models": listed})
        return
    rows = [
        [
            each.name,
            "trained" if each.trained else "untrained",
            "x".join(map(str, each.input_wh)),
            str(each.classes),
            each.summary,
        ]
        for each in listed
    ]
    print_table(["Model", "Weights", "Input", "Classes", "What it is"], rows, text_columns=5)
    say("An architecture takes settings after its name, such as fire-frd:bypass=off,size=300x300,classes=20")
    for each in listed:
        if each.options:
            say(f"  {each.name}: {', '.join(key + '=' + '|'.join(values) for key, values in each.options.items())}")
