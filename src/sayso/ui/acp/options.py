"""The mode and the model, as an editor offers them."""

from contextlib import suppress

from acp import schema

from sayso.agent import Agent
from sayso.models.choose import choose_model
from sayso.protocol import MODES, SaysoError, UsageError
from sayso.providers import PROVIDERS

MODE_HELP = {
    "plan": "Reads and plans, and changes nothing",
    "ask": "Asks before each edit and command",
    "auto": "Edits, and runs commands in the sandbox, without asking",
    "full": "Never asks, and has no sandbox",
}


class SessionOptions:
    """A model is known by what `--model` takes for it."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._model = ""  # the one that was chosen in the editor

    def modes(self) -> schema.SessionModeState:
        modes = [schema.SessionMode(id=m, name=m.title(), description=MODE_HELP[m]) for m in MODES]
        return schema.SessionModeState(
            current_mode_id=self._agent.settings.mode, available_modes=modes
        )

    def listed(self) -> list[schema.SessionConfigOptionSelect]:
        modes = [
            schema.SessionConfigSelectOption(value=m, name=m.title(), description=MODE_HELP[m])
            for m in MODES
        ]
        options = [_select("mode", self._agent.settings.mode, modes)]
        if models := self._models():
            options.append(_select("model", self._model or models[0].value, models))
        return options

    async def set(self, option: str, value: object) -> None:
        if option == "mode":
            if not (mode := next((mode for mode in MODES if mode == value), None)):
                raise UsageError(f"The modes are: {', '.join(MODES)}.")
            self._agent.set_mode(mode)
        elif option == "model" and isinstance(value, str) and value.strip():
            await self._agent.set_model(choose_model(self._agent.settings, value))
            self._model = value
        else:
            raise UsageError("The options are mode and model, and each takes a name.")

    def _models(self) -> list[schema.SessionConfigSelectOption]:
        """The configured one first, then each profile and provider that is ready for use."""
        settings = self._agent.settings
        keyed = [name for name in PROVIDERS if settings.given(f"{name}_key")]
        found: dict[str, schema.SessionConfigSelectOption] = {}
        for name in (settings.model, self._model, *(settings.profiles or ()), *keyed):
            with suppress(SaysoError):
                model = choose_model(settings, name)
                option = schema.SessionConfigSelectOption(
                    value=name or model.name, name=model.name, description=model.description
                )
                is_known = any(each.description == model.description for each in found.values())
                if name == self._model or not is_known:
                    found.setdefault(option.value, option)
        return list(found.values())


def _select(
    name: str, current: str, options: list[schema.SessionConfigSelectOption]
) -> schema.SessionConfigOptionSelect:
    return schema.SessionConfigOptionSelect(
        id=name, name=name.title(), category=name, current_value=current, options=options
    )
