"""What an agent acts in: tools, instructions, hooks and policies."""

from forge.environment.approval import Approval, Rule
from forge.environment.budget import Budget, Prices
from forge.environment.environment import Environment as Environment  # Public in `forge`.
from forge.environment.limits import Limits
from forge.tools.tasks import TaskList
from forge.tools.tool import OutputLimit

__all__ = [
    "Approval",
    "Budget",
    "Limits",
    "OutputLimit",
    "Prices",
    "Rule",
    "TaskList",
]
