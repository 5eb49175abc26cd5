"""Picks the model that the settings name."""

from sayso.models.base import Model, NoModel
from sayso.settings import Settings


def choose_model(settings: Settings, name: str | None = None) -> Model:
    """Quick: it connects to nothing, and imports nothing heavy."""
    raise NoModel("No model is configured. Set OPENAI_API_KEY, or pass --model local.")
