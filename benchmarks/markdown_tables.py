"""Tables as the docs hold them."""


def print_row(*cells):
    print("|", " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def print_heading(*cells):
    print_row(*cells)
    print("|" + "---|" * len(cells))
