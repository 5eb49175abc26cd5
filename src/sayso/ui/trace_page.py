"""Draws a trace as one HTML page, which loads nothing and runs no script."""

import html
import json

from sayso.protocol import Json
from sayso.protocol.text import printable
from sayso.ui.text import describe_usage, one_line

HEAD = """<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif }
body { max-width: 64rem; margin: 2rem auto; padding: 0 1rem }
details { border-left: 4px solid var(--tint); margin: .3rem 0; padding: .2rem .7rem; --tint: #8888 }
summary { display: grid; grid-template-columns: 4rem 1fr 9rem; gap: .7rem; cursor: pointer;
  overflow-wrap: anywhere }
small, time { opacity: .7 }
pre { white-space: pre-wrap; overflow-wrap: anywhere; background: #8881; padding: .5rem }
ins, del { text-decoration: none } ins { background: #2a43 } del { background: #e333 }
.track { background: #8882; height: .5rem; margin-top: .5rem }
.track span { display: block; height: 100%; min-width: 2px; background: var(--tint) }
.user { --tint: #c80 } .model_call { --tint: #58e } .tool_call { --tint: #2a6 }
.bad { --tint: #e44 }
</style>"""


def trace_page(trace: Json) -> str:
    timeline = trace["timeline"]
    start = timeline[0]["at"] if timeline else 0
    seconds = max((entry["at"] for entry in timeline), default=0) - start
    title = f"sayso conversation {_text(trace['session_id'])}"
    summary = f"{describe_usage(trace['usage'])}, over {seconds:.1f} s"
    rows = "\n".join(_row(entry, start, max(seconds, 0.001)) for entry in timeline)
    return f"{HEAD}<title>{title}</title><h1>{title}</h1><p>{summary}</p>\n{rows}</html>"


def _row(entry: Json, start: float, total_seconds: float) -> str:
    kind, took = entry["type"], entry.get("duration_ms", 0) / 1000
    began = max(0, entry["at"] - start - took * (kind == "model_call"))  # logged when it ends
    heading, gist, body = _parts(entry)
    facts = [describe_usage(entry["usage"])] if "usage" in entry else []
    facts += [entry["status"]] if "status" in entry else []
    facts += [f"{took:.2f} s"] if took else []
    tint = kind if entry.get("status", "ok") in ("ok", "done") else "bad"
    bar = f"margin-left:{min(0.99, began / total_seconds):.1%};width:{took / total_seconds:.1%}"
    return (
        f'<details class="{tint}"{" open" * ("<ins>" in body or "approval" in entry)}><summary>'
        f"<time>{began:.1f} s</time><span><b>{_text(heading)}</b> {_text(one_line(gist))} "
        f"<small>{_text(' · '.join(facts))}</small></span>"
        f'<span class="track"><span style="{bar}"></span></span></summary>{body}</details>'
    )


def _parts(entry: Json) -> tuple[str, str, str]:
    """An entry's heading, its gist, and the HTML that opening it shows."""
    match entry["type"]:
        case "tool_call":
            arguments = json.dumps(entry["arguments"], ensure_ascii=False)
            return entry["name"], arguments, _call_body(entry)
        case "model_call" | "reply":
            gist = entry["text"] or ", ".join(f"calls {call.name}" for call in entry["calls"])
            return entry["model"] or "sayso", gist, _block(gist)
        case "user":
            return entry["label"] or "You", entry["text"], _block(entry["text"])
        case "prefix":
            tools = ", ".join(tool.name for tool in entry["tools"])
            return "System prompt and tools", "", _block(entry["system"]) + _block(tools)
    text = next((entry[n] for n in ("text", "reason", "summary", "purpose") if entry.get(n)), "")
    return entry["type"].replace("_", " ").capitalize(), text, _block(text)


def _call_body(entry: Json) -> str:
    result = {name: value for name, value in entry.get("result", {}).items() if name != "image"}
    approval, body = entry.get("approval", {}), ""
    if approval:
        answer = entry.get("answer")
        given = f"{answer.choice} {answer.message}" if answer else "none"
        body += f"<p>Asked: {_text(approval['detail'])} Answer: <b>{_text(given)}</b></p>"
    if change := result.pop("diff", "") or approval.get("preview"):
        body += "<pre>" + "\n".join(map(_diff_line, str(change).rstrip().split("\n"))) + "</pre>"
    fields = [*entry["arguments"].items(), *result.items()]
    return body + _block("\n".join(f"{name}: {value}" for name, value in fields))


def _diff_line(line: str) -> str:
    tag = {"+": "ins", "-": "del"}.get(line[:1], "span")
    return f"<{tag}>{_text(line)}</{tag}>"


def _block(text: str) -> str:
    return f"<pre>{_text(text)}</pre>" if text else ""


def _text(text: str) -> str:
    return html.escape(printable(text))
