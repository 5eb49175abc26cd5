"""The agent. It asks the model what to do next, and sends each tool call to the tool server."""

from sayso.loop.base_agent import BaseAgent
from sayso.loop.briefing import give_news, give_prompt
from sayso.loop.calls import CallRunner
from sayso.loop.checks import Checks
from sayso.loop.replies import Replies
from sayso.loop.turn import Turn


class Agent(BaseAgent):
    """One conversation. Without `approve`, a call that needs approval is refused."""

    async def work(self, turn: Turn, prompt: str) -> str:
        """The loop. A sub-agent runs it too, in a turn with another role."""
        await give_prompt(turn, prompt)
        replies, calls = Replies(turn), CallRunner(turn)
        checks = Checks(turn, calls)
        while True:
            turn.take_step()  # or stop, at the limit of steps or of cost
            await give_news(turn)  # such as what the user has typed meanwhile
            reply = await replies.next()
            if reply.calls:
                results = await calls.run(reply.calls)  # each is a POST to /tools/<name>
                turn.review(reply.calls, results)
            elif await checks.pass_all(reply.text):
                return reply.text
