import re


def printed_tables(text):
    """fda-eval's tables, as {title: {row: {column: cell}}}. Cells that are numbers become floats."""

    def value(cell):
        return float("nan") if cell == "-" else float(cell) if re.fullmatch(r"[\d.]+", cell) else cell

    tables = {}
    for block in text.strip().split("\n\n"):
        (title, *columns), *rows = (re.split(r"\s{2,}", line.strip()) for line in block.splitlines())
        tables[title] = {name: dict(zip(columns, map(value, cells), strict=True)) for name, *cells in rows}
    return tables


def overall(capfd):
    """The figures of the last tracker that was scored."""
    *_, figures = printed_tables(capfd.readouterr().out)["overall"].values()
    return figures
