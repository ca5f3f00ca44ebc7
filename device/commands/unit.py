"""`haulcam init` and `haulcam report`."""

from pathlib import Path

import click
from msgspec.structs import asdict

from haulcam import keys
from haulcam.clock import to_iso
from haulcam.frequencies import by_species, in_brief, leaves
from haulcam.options import PATH, data_option, json_option, print_json
from haulcam.unit import Unit
from haulcam.web.words import some
from sync.browsing import latest_findings
from sync.ledger import Ledger


@click.command()
@data_option
@click.option("--trust", type=PATH, metavar="FILE", help="The owner.pub whose cards it obeys.")
def init(data: Path, trust: Path | None) -> None:
    """Set up a unit's folder. What is already in it stays as it is."""
    owner = keys.read_owner_pub(trust) if trust else None
    unit = Unit.create(data)
    if owner:
        keys.trust(unit, owner)
    keys.address_of(unit).write(data)
    Ledger(unit.ledger_path).close()
    click.echo(f"{unit.id} is ready in {data}")


@click.command()
@data_option
@json_option
def report(data: Path, as_json: bool) -> None:
    """Show what a unit has counted, in all and for each haul."""
    unit = Unit.open(data)
    with Ledger(unit.ledger_path) as ledger:
        counts, hauls, unsettled = ledger.counts(), ledger.summaries("haul"), len(ledger.held())
        found = latest_findings(ledger.database, -1)[::-1]
    sizes = by_species(leaf for haul in hauls for leaf in leaves(haul.sizes))
    if as_json:
        findings = [{"id": one.record.id, "time": to_iso(one.record.stamp.wall_ms),
                     "time_trusted": one.record.stamp.trusted, "picture": one.picture,
                     **asdict(one.finding)} for one in found]  # fmt: skip
        print_json({
            "counts": counts, "unit": unit.id, "unsettled": unsettled, "sizes": sizes,
            "hauls": hauls, "findings": findings,
        })  # fmt: skip
        return
    click.echo(f"{unit.id}: {some(sum(counts.values()), 'animal')} in {some(len(hauls), 'haul')}")
    for name, number in counts.items():
        click.echo(f"{name}: {number}{in_brief(sizes.get(name, {}))}")
    if found:
        click.echo(f"Holes found in nets: {len(found)}")
    if unsettled:
        click.echo(f"{unsettled} more in view, counted when they leave or at the next start")
