"""Puts the model's questions and plans to a person at a terminal."""

import re

from sayso.loop.user import PlanReview, ProposedPlan, UserQuestion
from sayso.protocol import MODES, Mode, SaysoError
from sayso.ui.frontend import Frontend

APPROVALS: dict[str, Mode] = {"y": "auto", "yes": "auto", "a": "ask", "ask": "ask"}


async def answer(frontend: Frontend, asked: UserQuestion) -> str:
    labels = {str(number): option.label for number, option in enumerate(asked.options, 1)}
    lines = [asked.question]
    for number, option in enumerate(asked.options, 1):
        lines.append(
            f"  {number}. {option.label}{': ' * bool(option.description)}{option.description}"
        )
    how = "Numbers" if asked.multiSelect else "A number"
    prompt = f"{how}, or your own words: " if labels else "Your answer: "
    typed = (await frontend.ask(prompt, "\n".join(lines)) or "").strip()
    picked = re.split(r"[\s,]+", typed)
    if all(number in labels for number in picked):
        return ", ".join(labels[number] for number in picked)
    return typed


async def review_plan(frontend: Frontend, ceiling: Mode, plan: ProposedPlan) -> PlanReview:
    yes = "[y]es, in auto mode; yes, but [a]sk first" if ceiling != "ask" else "[y]es"
    question = f"Go ahead? {yes}; [e]dit the plan; [n]o; or say what to change: "
    text = plan.text
    while True:
        typed = (await frontend.ask(question, text) or "").strip()
        if typed.lower() not in ("e", "edit"):
            break
        try:
            text = (await frontend.edit(text + "\n")).strip() or text
        except SaysoError as error:
            frontend.note(f"sayso: {error}")
    edited = "" if text == plan.text else text
    if mode := APPROVALS.get(typed.lower()):
        return PlanReview(min(mode, ceiling, key=MODES.index), edited=edited)
    return PlanReview(feedback="" if typed.lower() in ("n", "no") else typed, edited=edited)
