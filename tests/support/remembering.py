"""What memory holds, and what a model was given of it."""


def notes(server):
    return server.ask("memory")["notes"]["entries"]


def memory_seen(model):
    return [m.text for m in model.requests[-1].messages if vars(m).get("label") == "memory"]


def recalled(server, prompt, **more):
    parts = server.ask("briefing", prompt=prompt, first=False, **more)["context"]
    return "".join(part["text"] for part in parts if part["label"] == "memory")
