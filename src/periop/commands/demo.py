"""`periop demo`: a whole study on a simulated hospital."""

import shutil
from importlib.resources import files
from pathlib import Path

from periop.commands.run import run_into
from periop.commands.simulate import simulate
from periop.core.output_files import whole_folder
from periop.report.run import Run
from periop.study.loading import load_study

CASES = 3000


def demo(output: str | Path = "periop-demo", *, overwrite: bool = False) -> Run:
    """Simulate a hospital of 3,000 operations, and run a study of four complications on it.

    Args:
        output: The folder to write: the synthetic `extract/`, its `study.yaml`, and the run.
        overwrite: Whether to replace an earlier demo in that folder.

    Returns:
        The run.

    Example:
        >>> run = periop.demo("periop-demo")
        >>> run.synthetic, run.report.name
        (True, 'report.html')
    """
    with whole_folder(output, overwrite) as folder:
        simulate(CASES, folder / "extract")
        (folder / "study.yaml").write_bytes((files("periop.simulator") / "demo.yaml").read_bytes())
        result = run_into(load_study(folder / "study.yaml"), folder)
        shutil.rmtree(folder / ".periop-cache")
    return result.moved_to(output)
