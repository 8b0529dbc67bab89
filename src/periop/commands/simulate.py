"""`periop simulate`: a synthetic extract with known true labels and risks."""

from datetime import date
from pathlib import Path

from periop.core.options import parse_options
from periop.core.output_files import whole_folder
from periop.simulator.settings import Simulation
from periop.simulator.writing import write_extract


def simulate(
    cases: int,
    output: str | Path,
    *,
    seed: int = 0,
    population: str = "hospital",
    drift_from: date | str | None = None,
    unit_change_from: date | str | None = None,
    overwrite: bool = False,
) -> Path:
    """Write a synthetic hospital's extract for 2020 to 2023, with the truth under `truth/`.

    Args:
        cases: How many operations; for the `laboratory` population, how many patients.
        output: The folder to write.
        seed: The same seed gives the same hospital.
        population: `hospital`, `adults`, `gynecology`, `children` or `laboratory`.
        drift_from: From this date, patients are sicker and do worse.
        unit_change_from: From this date, glucose comes in mmol/L but is still labeled mg/dL.
        overwrite: Whether to replace an earlier extract in that folder.

    Returns:
        The folder, which a study can name as its `data`.

    Example:
        >>> folder = periop.simulate(100, "children", population="children", seed=1)
        >>> (folder / "cases").exists()
        True
    """
    settings = {
        "cases": cases,
        "seed": seed,
        "population": population,
        "drift_from": drift_from,
        "unit_change_from": unit_change_from,
    }
    simulation = parse_options(Simulation, settings)
    with whole_folder(output, overwrite) as folder:
        write_extract(simulation, folder)
    return Path(output).expanduser()
