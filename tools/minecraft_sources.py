"""Where the generators of Minecraft's tables get their facts.

The pinned minecraft-data (https://github.com/PrismarineJS/minecraft-data, MIT licence), which
`tools/test` installs, is the work of the PrismarineJS contributors. It lags behind the game, so a
newer release can be added from a folder. It then stays in the table until the package has it too.
"""

import argparse
import json
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
PACKAGE = ROOT / "tests/peers/node_modules/minecraft-data"
PINNED = PACKAGE / "minecraft-data/data"
OLDEST_PROTOCOL = 47


@dataclass
class Reports:
    """The folder that the game's `--reports` writes. It does not say which release it is of."""

    folder: Path
    release: str
    protocol: int


@dataclass
class Options:
    table: Path
    check: bool
    data: Path | None
    reports: Reports | None


def load(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        sys.exit(f"{path} cannot be read: {error}")


def is_release(name: str) -> bool:
    return re.fullmatch(r"[\d.]+", name) is not None


def releases(data: Path, needed: str) -> Iterator[tuple[int, str, dict[str, Path]]]:
    """Each release that has the `needed` file: its protocol, its name, and its files by kind."""
    for name, folders in load(data / "dataPaths.json")["pc"].items():
        if is_release(name) and needed in folders and "version" in folders:
            files = {kind: data / folder / f"{kind}.json" for kind, folder in folders.items()}
            if (protocol := load(files["version"])["version"]) >= OLDEST_PROTOCOL:
                yield protocol, name, files


def read_options(description: str | None, table: Path) -> Options:
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add("--check", action="store_true", help="write nothing, and fail if the table is out of date")
    add("--data", type=Path, metavar="FOLDER", help="add the newer releases of this minecraft-data `data` folder")
    add("--reports", type=Path, metavar="FOLDER", help="add a release from the game's `generated/reports`")
    add("--release", metavar="NAME", help="with --reports: the release, such as 26.4")
    add("--protocol", type=int, metavar="NUMBER", help="with --reports: protocol_version in the jar's version.json")
    add("--table", type=Path, default=table, metavar="FILE", help="the table to update")
    given = parser.parse_args()
    if not PINNED.is_dir():
        sys.exit(f"{PACKAGE} is missing; tools/test installs it")
    if len({given.reports is None, given.release is None, given.protocol is None}) > 1:
        parser.error("give --reports, --release and --protocol together")
    if given.reports and not is_release(given.release):
        parser.error("--release takes a release such as 26.4, and no snapshot")
    if given.reports and given.protocol <= max(number for number, _, _ in releases(PINNED, "protocol")):
        parser.error(f"the pinned minecraft-data already covers protocol {given.protocol}")
    reports = Reports(given.reports, given.release, given.protocol) if given.reports else None
    return Options(given.table, given.check, given.data, reports)


def finish(options: Options, text: str) -> None:
    if not options.check:
        options.table.write_text(text, encoding="utf-8")
    elif options.table.read_text(encoding="utf-8") != text:
        sys.exit(f"{options.table} is out of date; run {sys.argv[0]}")
