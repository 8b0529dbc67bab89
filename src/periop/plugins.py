"""What a plug-in builds on. docs/extending.md shows each in use.

Example:
    >>> import periop.plugins
    >>> periop.plugins.Feature("bmi", "Body mass index", "kg/m²").phrase(31.26)
    'Body mass index: 31.3 kg/m²'
"""

from periop.core.errors import InputError
from periop.core.exhibits import Exhibit
from periop.core.options import Duration
from periop.extract.records import Records
from periop.features.base import Block, Feature, Step
from periop.models.base import RiskModel
from periop.task.cut import Known
from periop.task.outcomes.base import Outcome

__all__ = [
    "Block", "Duration", "Exhibit", "Feature", "InputError", "Known", "Outcome", "Records",
    "RiskModel", "Step",
]  # fmt: skip
