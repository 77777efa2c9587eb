"""Run suites of benchmarks, one after another. `python -m benchmarks.NAME --help` has the options
of a single one.
"""

import argparse
import subprocess
import sys

SUITES = {
    "scale": ["scale", "scale.against 2386ac5"],
    "feed": ["feed", "feed --postgresql"],
    "costly": ["costly"],
    "serving": ["serving"],
    "tables": ["tables.uploads", "tables.one_row", "tables.accuracy"],
    "learning": [
        f"learning {part}"
        for part in (
            "main",
            "other",
            "large",
            "misleading",
            "dependent",
            "decisions",
            "flags",
            "ablation",
        )
    ],
    "audit": ["audit", "audit.findings", "audit.provenance"],
    "weak": ["weak cost", "weak precision"],
    "pairs": ["pairs cost"],
    "targets": ["targets million", "targets tags"],
    "paper": ["paper"],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"some of {', '.join(SUITES)}; by default all")
    names = parser.parse_args().names or SUITES
    if unknown := [name for name in names if name not in SUITES]:
        parser.error(f"{unknown[0]!r} is not one of {', '.join(SUITES)}")
    failed = []
    for command in (f"benchmarks.{part}" for name in names for part in SUITES[name]):
        print(f"\n## python -m {command}\n", flush=True)
        if subprocess.run([sys.executable, "-m", *command.split()]).returncode:
            failed.append(command)
    if failed:
        raise SystemExit(f"These failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
