"""Images in prompts and results: how they are shown, stored and pruned."""

import pytest

from forge import ConfigError, DefaultAgent, Environment, ForgeError, Image, ToolResult
from forge.memory import History
from forge.memory.history.entries import Replay
from forge.providers import FunctionProvider, ReplayProvider, ScriptedProvider
from tests.documents import picture
from tests.scripting import call, done, results_of, scripted


def widths(messages):
    return [image.width for message in messages for image in message.images]


def screenshot(width: int) -> ToolResult:
    """Take a screenshot."""
    return ToolResult("Taken.", images=[picture(size=(width, 1000))])


@pytest.mark.parametrize("coach", [False, True])
async def test_the_model_sees_the_prompts_images_and_the_results(coach):
    agent, provider = scripted(
        call("screenshot", width=50), done(), tools=[screenshot], coach=coach
    )
    await agent.run("Take a screenshot that is 50 wide.", images=picture())
    assert [widths(request.messages) for request in provider.requests[:2]] == [[40], [40, 50]]


async def test_images_need_a_prompt():
    agent, _ = scripted()
    with pytest.raises(ConfigError, match="need a prompt"):
        await agent.run(images=picture())


async def test_a_model_that_cannot_see_is_told_and_the_user_is_told_once():
    seen = []

    def complete(messages):
        seen.append(messages)
        return done()

    agent = DefaultAgent(FunctionProvider(complete))
    events = [event async for event in agent.stream("Look.", images=picture())]
    events += [event async for event in agent.stream("Again.")]
    (warning,) = (event.message for event in events if event.type == "warning")
    assert "cannot see images. So 1 image is left out" in warning
    assert "You cannot see images" in seen[0][-1].content
    assert widths(seen[1]) == []
    assert widths(agent.memory.all()) == [40]


async def test_images_are_stored_with_their_messages(tmp_path):
    stored = {"history": tmp_path / "h.db", "conversation_id": "c", "tools": [screenshot]}
    first, _ = scripted(call("screenshot", width=50), done(), **stored)
    async with first:
        await first.run("Look.", images=picture())
    second, provider = scripted(done(), **stored)
    async with second:
        await second.run("Again.")
    assert widths(provider.requests[0].messages) == [40, 50]
    with History(stored["history"]) as history:
        assert history.get("c").messages[0] == first.memory.all()[0]
        assert history.search("iVBOR") == []  # How a PNG starts in base64.


def test_an_image_of_format_1_is_read():
    image = '{"base64":"aGk=","media_type":"image/png","width":4,"height":3}'
    entry = f'{{"kind":"message","time":1,"message":{{"role":"user","images":[{image}]}}}}'
    (message,) = Replay.of("c", [entry]).messages
    assert message.images == (Image("aGk=", "image/png", width=4, height=3),)


async def test_old_results_lose_their_images_when_the_window_fills():
    shots = [call("screenshot", width=1200 + step) for step in range(5)]
    agent, provider = scripted(*shots, done(), tools=[screenshot])
    assert (await agent.run("Watch.")).reason == "task_completion"
    assert max(len(widths(request.messages)) for request in provider.requests) <= 4
    assert widths(provider.requests[-1].messages)[-1] == 1204
    assert "images were removed" in results_of(agent)[0].content


async def test_a_result_whose_image_can_never_fit_says_that_it_was_removed():
    provider = ScriptedProvider([call("screenshot", width=1280), done()], context_window=1500)
    await DefaultAgent(provider, tools=[screenshot]).run("Look.")
    assert widths(provider.requests[1].messages) == []
    assert "images were removed" in provider.requests[1].messages[-1].content


async def test_a_screen_that_changes_is_no_loop():
    colours = iter(range(6))

    def look() -> ToolResult:
        """Look."""
        return ToolResult("Taken.", images=picture((next(colours), 0, 0)))

    agent, _ = scripted(*[call("look")] * 6, done(), tools=[look])
    assert "loop_detected" not in [event.type async for event in agent.stream("Watch.")]


async def test_a_hook_that_replaces_a_result_with_text_withholds_its_images():
    environment = Environment([screenshot], after_tool=lambda call, result: "Redacted.")
    agent, provider = scripted(call("screenshot", width=50), done(), environment=environment)
    await agent.run("Look.")
    assert widths(provider.requests[1].messages) == []


async def test_a_coached_model_may_write_a_value_that_it_read_in_an_image():
    def pay(invoice_id: str) -> str:
        """Pay an invoice."""
        return "Paid."

    agent, _ = scripted(call("pay", invoice_id="INV-4471"), done(), done(), tools=[pay], coach=True)
    assert len((await agent.run("Pay this invoice.", images=picture())).writes) == 1


async def test_a_recording_tells_images_apart_and_does_not_hold_them(tmp_path):
    async def run(colour, **options):
        provider = ReplayProvider(tmp_path / "r.yaml", ScriptedProvider([done("Red.")]), **options)
        return (await DefaultAgent(provider).run("Look.", images=picture(colour))).text

    assert [await run("red", record=True), await run("red", record=False)] == ["Red.", "Red."]
    assert b"iVBOR" not in (tmp_path / "r.yaml").read_bytes()
    with pytest.raises(ForgeError, match="FORGE_RECORD"):
        await run("blue", record=False)
