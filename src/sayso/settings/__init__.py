"""Configuration for both processes: `options` lists it, `loading` finds it, `trust` guards it."""

from sayso.settings.loading import load_settings
from sayso.settings.options import SECRET_VARIABLES, Settings

__all__ = ["SECRET_VARIABLES", "Settings", "load_settings"]
