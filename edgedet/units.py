"""Large numbers as people read them."""


def count(number: float) -> str:
    """2,250,240,000 as "2.25 G"."""
    for unit, name in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if number >= unit * 0.9995:
            return f"{number / unit:.3g} {name}" if number / unit < 999.5 else f"{number / unit:,.0f} {name}"
    return f"{number:.0f}"
