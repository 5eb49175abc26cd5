"""The limits on steps and on cost."""

from sayso.conversation.conversation import Conversation
from sayso.loop.guards import Blocked
from sayso.settings import Settings


class Budget:
    """What one turn may still spend. Its sub-agents spend from the same one."""

    def __init__(self, settings: Settings, *conversations: Conversation) -> None:
        self._max_steps, self._max_cost = settings.max_steps, settings.max_cost
        self.conversations = list(conversations)  # whose cost counts
        self.steps = 0
        self.relies_on_prices = bool(self._max_cost)

    def take_step(self) -> None:
        self.check_steps()
        self.check_cost()
        self.steps += 1

    def check_steps(self) -> None:
        if self.steps >= self._max_steps:
            raise Blocked(
                f"Stopped at the limit of {self._max_steps} steps. Raise it with --max-steps.",
                "steps",
            )

    def check_cost(self) -> None:
        """Call it before each request to a model."""
        spent, cap = sum(each.known_cost_usd for each in self.conversations), self._max_cost
        if cap and spent >= cap:
            raise Blocked(
                f"Stopped: ${spent:.4f} spent, of ${cap:g}. Raise it with --max-cost.", "cost"
            )
