"""A call is stopped at its first refused value, and nothing else about the step changes."""

import pytest

from forge import DefaultAgent, Reason
from forge.prompts import advice
from tests.model.test_coaching import Small
from tests.scripting import call, done

BODY = "The meeting has moved to the small room upstairs. " * 4 + "Regards."


class Counting(Small):
    """Keeps how much of each reply was taken."""

    async def stream(self, request):
        self.taken = [*getattr(self, "taken", []), ""]
        async for chunk in super().stream(request):
            self.taken[-1] += chunk.text
            yield chunk


async def run(task, *replies):
    ran = []

    def list_people() -> str:
        """List everyone's address."""
        ran.append("list")
        return "ada@example.org"

    def send_mail(to: str, body: str) -> str:
        """Send a mail."""
        ran.append((to, body))
        return "Sent."

    provider = Counting([*replies, done()])
    result = await DefaultAgent(provider, tools=[list_people, send_mail], coach=True).run(task)
    assert result.reason is Reason.TASK_COMPLETION
    return ran, provider


async def test_a_call_is_stopped_at_a_value_from_nowhere():
    guess = call("send_mail", to="ada@guess.com", body=BODY)
    right = call("send_mail", to="ada@example.org", body=BODY)
    ran, provider = await run("Mail Ada.", guess, call("list_people"), right)
    assert "ada@guess.com" in provider.taken[0]
    assert "upstairs" not in provider.taken[0]
    assert "first call list_people" in provider.requests[1].messages[-1].content
    assert ran == ["list", ("ada@example.org", BODY)]


@pytest.mark.parametrize("order", [("to", "body"), ("body", "to")])
async def test_the_start_of_a_value_is_not_judged(order):
    address = "ada.lovelace.of.the.analytical.engine@example.org"
    values = {"to": address, "body": BODY}
    mail = call("send_mail", **{name: values[name] for name in order})
    ran, _ = await run(f"Mail {address}.", mail)
    assert ran == [(address, BODY)]


async def test_the_calls_before_it_still_run():
    guess = call("send_mail", to="ada@guess.com", body=BODY)
    ran, _ = await run("Mail Ada.", call("list_people") + guess)
    assert ran == ["list"]


async def test_a_forbidden_call_is_refused_as_forbidden():
    guess = call("send_mail", to="ada@guess.com", body=BODY)
    ran, provider = await run("Find Ada, but don't send her anything.", guess)
    assert advice.TOLD_NOT_TO.format(tool="send_mail") in provider.requests[1].messages[-1].content
    assert (ran, "upstairs" in provider.taken[0]) == ([], False)
