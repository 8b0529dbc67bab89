"""The targets by kind, which is how a saved model names them."""

from periop.task.targets.base import Target
from periop.task.targets.binary import BINARY

TARGETS: dict[str, Target] = {BINARY.kind: BINARY}
