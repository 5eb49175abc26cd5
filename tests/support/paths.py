"""Where the checkout keeps what tests read."""

from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
FIXTURES = CHECKOUT / "tests" / "fixtures"
