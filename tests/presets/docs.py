"""The generated tables of docs/preset-tables.md."""

import re

from tables import ROOT, Table, Tables

PAGE = ROOT / "docs/preset-tables.md"
SOURCES = ["Intel", "Linux", "libpfm4"]

# For each source at hand, the tables that it confirms.
Confirmations = dict[str, set[str]]


def markdown(rows: list[list[str]]) -> str:
    rows = [rows[0], ["---"] * len(rows[0])] + rows[1:]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def maker(table: Table) -> int:
    return {"Intel": 0, "Intel's": 0, "AMD": 1, "IBM": 3}.get(table.title.split()[0], 2)


def checked_against(table: Table, confirmations: Confirmations, page: str) -> str:
    """Keeps what the page says of a source that is not at hand, or that may be an older release here."""
    if table.cores:
        return "see " + ", ".join(f"`{core}`" for core in table.cores.values())
    row = re.search(rf"^\| `{table.name}` \|.*\| (.*) \|$", page, re.M)
    claimed = row[1].split(", ") if row else []
    return ", ".join(
        source
        for source in SOURCES
        if table.name in confirmations.get(source, ())
        or (source in claimed and (source not in confirmations or source == "libpfm4"))
    )


def summary(tables: Tables, confirmations: Confirmations, page: str) -> str:
    rows = [["Table", "CPUs", "Presets", "Encodings checked against"]]
    for table in sorted(tables.values(), key=lambda table: (maker(table), table.name)):
        count = str(len(tables.offered(table)))
        rows.append([f"`{table.name}`", table.title, count, checked_against(table, confirmations, page)])
    return markdown(rows)


def matrix(tables: Tables, chosen: list[Table]) -> str:
    """CPUs with the same presets share a column."""
    columns: dict[frozenset[str], list[str]] = {}
    for table in sorted(chosen, key=lambda table: (maker(table), table.name)):
        columns.setdefault(frozenset(tables.offered(table)), []).append(table.name)
    rows = [["`PAPI_`"] + [", ".join(names) for names in columns.values()]]
    for preset in sorted(frozenset().union(*columns)):
        rows.append([f"`{preset[5:]}`"] + ["x" if preset in column else "" for column in columns])
    return markdown(rows)


def render(tables: Tables, confirmations: Confirmations) -> str:
    """The page, with the table after each `<!-- table: NAME -->` made anew."""
    page = PAGE.read_text()
    cpus = [table for table in tables.values() if table.cpus]
    made = {
        "summary": summary(tables, confirmations, page),
        "intel": matrix(tables, [table for table in cpus if maker(table) == 0]),
        "amd-and-ibm": matrix(tables, [table for table in cpus if maker(table) in (1, 3)]),
        "arm": matrix(tables, [table for table in cpus if maker(table) == 2]),
    }
    for name, text in made.items():
        page, count = re.subn(rf"(<!-- table: {name} -->\n\n)(\|.*\n)*", r"\g<1>" + text, page)
        if count != 1:
            raise ValueError(f"{PAGE} must have one place for the table '{name}'")
    return page
