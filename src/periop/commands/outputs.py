"""An output never takes the place of an input, with or without --overwrite."""

from pathlib import Path

from periop.core.errors import InputError
from periop.extract.formats.naming import table_of
from periop.study.schema import Study


def protect_inputs(output: str | Path | None, study: Study, model: object = None) -> None:
    """`model` is as the user gave it: a path, or a model in memory."""
    if output is None:
        return
    target, data = Path(output).expanduser().resolve(), study.data
    inputs = [data, study.path, model]
    if isinstance(data, Path) and target.is_relative_to(data) and target != data:
        if study.source or study.source_tables:
            from periop.extract.sources.running import source_files

            inputs += source_files(study)
        elif table := table_of(target.relative_to(data).parts[0]):
            raise InputError(
                f"{target} would be read as the table {table} of {data}. Choose another name."
            )
    for path in (Path(each).expanduser() for each in inputs if isinstance(each, str | Path)):
        if path.resolve().is_relative_to(target):
            raise InputError(
                f"Writing {target} would destroy {path}, which this job reads. Choose another name."
            )
