"""Progress bars and summaries for a terminal."""

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table

from app.client import Json

_VERDICTS = {
    "helped": "The unlabeled rows helped.",
    "no_evidence": "The held-out labels do not show that the unlabeled rows helped.",
    "fell_back": "The unlabeled rows seemed to hurt, so the model is its supervised twin.",
}


def console(*, stderr: bool = False) -> Console:
    """One that prints users' text as it is, brackets and colons included."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def progress_bar() -> Progress:
    columns = (TextColumn("{task.description:<30}"), BarColumn(), TaskProgressColumn())
    return Progress(*columns, TimeElapsedColumn(), console=console(stderr=True))


def plain(text: object) -> str:
    """Without control characters, which a terminal would obey."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in str(text))


def print_table(headings: list[str], rows: list[list[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*("" if cell is None else plain(cell) for cell in row))
    console().print(table, soft_wrap=False)


def print_summary(version: Json, riskiest: list[Json]) -> None:
    safety, out = version["safety"], console()
    low, high = (100 * bound for bound in safety["gain_interval"])
    out.print(
        f"Model {version['model']}, version {version['version']}: {version['method']} on "
        f"{version['labeled']:,} labeled and {version['unlabeled']:,} unlabeled rows",
        style="bold",
    )
    out.print(f"Verdict: {safety['verdict']}. {_VERDICTS[safety['verdict']]}")
    out.print(
        f"Held-out accuracy {safety['accuracy']:.1%}, supervised twin "
        f"{safety['baseline_accuracy']:.1%}, gain {low:+.1f} to {high:+.1f} points"
    )
    for note in version["notes"]:
        out.print(f"Note: {plain(note)}")
    out.print(
        f"About {version['noise_rate']:.0%} of the labels look wrong, and "
        f"{version['flagged_labels']:,} are flagged. The riskiest:"
    )
    print_table(
        ["id", "label", "suggested", "risk", "weight", "flagged"],
        [
            [
                sample["id"],
                sample["label"],
                sample["suggested"] if sample["suggested"] != sample["label"] else None,
                f"{sample['risk']:.2f}",
                None if sample["weight"] is None else f"{sample['weight']:.3g}",
                "yes" if sample["flagged"] else None,
            ]
            for sample in riskiest
        ],
    )
