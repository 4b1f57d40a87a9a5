"""What an agent acts in: tools, instructions, hooks and policies."""

from typing import TYPE_CHECKING

from forge.environment.budget import Budget, Prices
from forge.environment.environment import Environment
from forge.environment.limits import Limits
from forge.exports import lazy
from forge.tools.tool import OutputLimit

if TYPE_CHECKING:
    from forge.environment.approval import Approval, Rule

__getattr__ = lazy(__name__, Approval="approval", Rule="approval")

__all__ = ["Approval", "Budget", "Environment", "Limits", "OutputLimit", "Prices", "Rule"]
