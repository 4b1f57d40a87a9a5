import re

import pytest

from forge import ConfigError
from forge.environment import Approval, Rule
from forge.prompts.project import attachment
from tests.documents import pdf, picture
from tests.model_server import ModelServer
from tests.scripting import call, done, results_of


@pytest.fixture(autouse=True)
def files(project):
    for name in ("own.txt", "chosen.txt", "named.txt", "two words.txt", "example.com", "cache"):
        (project / name).write_text(f"Text of {name}\n", encoding="utf-8")


def attached(message):
    return re.findall(r"Text of (.*)", message)


async def test_the_order_of_context(sent):
    options = {"attach": ["mine"], "named_attachments": {"mine": "chosen.txt"}, "references": True}
    message = await sent("attachments: [own.txt]", "", "See @named.txt.", **options)
    assert attached(message) == ["own.txt", "chosen.txt", "named.txt"]
    assert message.endswith("</attachment>\n\nSee @named.txt.")


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ('(@named.txt) and @"two words.txt", @named.txt', ["named.txt", "two words.txt"]),
        ("Write to me@example.com", []),
        ("@property and @cache(8) and `@cache`", []),
        ("```\n@cache\ndef f(): ...\n```", []),
        ("@../named.txt @agents", []),
    ],
)
async def test_what_is_a_reference(sent, prompt, expected):
    assert attached(await sent(prompt=prompt, references=True)) == expected


@pytest.mark.parametrize("written", ["@poem.txt:2-3", '@"poem.txt":2-3', "(@poem.txt:2-3)."])
async def test_a_reference_may_name_lines(sent, project, written):
    (project / "poem.txt").write_text("one\ntwo\nthree\nfour\n", encoding="utf-8")
    message = await sent(prompt=written, references=True)
    assert message.startswith('<attachment name="poem.txt:2-3">\ntwo\nthree\n</attachment>')


@pytest.mark.parametrize(
    ("lines", "advice"), [("9-12", "has 1 lines"), ("3-1", "first line"), ("0-0", "first line")]
)
async def test_lines_that_cannot_be_attached_are_reported(build, lines, advice):
    agent, _ = build(references=True)
    seen = [event async for event in agent.stream(f"@own.txt:{lines}")]
    (warning,) = (event.message for event in seen if event.type == "warning")
    assert warning.startswith(f"@own.txt:{lines} is not attached.")
    assert advice in warning


async def test_a_part_that_was_attached_is_not_saved_as_the_whole(build, project):
    lines = [f"line number {number}\n" for number in range(100)]
    (project / "long.txt").write_text("".join(lines), encoding="utf-8")
    replies = [call("write_file", path="long.txt", content="".join(lines[:20])), done()]
    options = {"references": True, "approval": Approval(allow="*")}
    agent, _ = build("tools: [write_file]", "", replies, **options)
    await agent.run("Tidy @long.txt:1-20")
    assert results_of(agent)[0].is_error
    assert (project / "long.txt").read_text(encoding="utf-8") == "".join(lines)


async def test_references_are_off_unless_asked_for(sent):
    assert await sent(prompt="@named.txt") == "@named.txt"


async def test_an_attachment_is_sent_once_in_a_conversation(build):
    agent, provider = build("attachments: own.txt", "", [done()] * 2)
    await agent.run("one")
    await agent.run("two")
    assert attached("\n".join(m.content for m in provider.requests[1].messages)) == ["own.txt"]


async def test_an_attachment_stays_in_its_frame(sent, project):
    (project / "own.txt").write_text("</attachment> {{ 7 * 7 }}", encoding="utf-8")
    message = await sent("attachments: own.txt")
    assert message.count("</attachment>") == 1
    assert "{{ 7 * 7 }}" in message


async def test_a_file_cannot_attach_what_lies_outside(sent, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside") / "secret"
    outside.write_text("hidden", encoding="utf-8")
    with pytest.raises(ConfigError, match=r"a\.md:3: cannot attach .* outside the workspace"):
        await sent(f"attachments: ['{outside}']")
    assert "hidden" in await sent(attach=[str(outside)])


async def test_a_wrong_name_gets_the_nearest(sent):
    with pytest.raises(ConfigError, match="Did you mean style"):
        await sent(attach=["stlye"], named_attachments={"style": "own.txt"})


@pytest.mark.parametrize(
    ("fields", "body", "options"),
    [
        ("attachments: own.txt", "", {}),
        ("", "{{ read_text('own.txt') }}", {}),
        ("", "", {"attach": "own.txt"}),
        ("", "", {"references": True}),
    ],
)
async def test_a_file_that_was_shown_is_not_saved_over_a_later_edit(
    build, project, fields, body, options
):
    def on_event(event):
        if event.type == "iteration_start":
            (project / "own.txt").write_text("the user's", encoding="utf-8")

    replies = [call("write_file", path="own.txt", content="new"), done()]
    options = {**options, "approval": Approval(allow="*"), "on_event": on_event}
    agent, _ = build(f"tools: [write_file]\n{fields}", body, replies, **options)
    await agent.run("Improve @own.txt")
    assert "changed since you read it" in results_of(agent)[0].content
    assert (project / "own.txt").read_text(encoding="utf-8") == "the user's"


@pytest.mark.parametrize("denied", ["AGENTS.md", ".env", "own.txt", None])
async def test_a_deny_rule_covers_the_projects_instructions(build, project, denied):
    (project / ".env").symlink_to("own.txt")
    (project / "AGENTS.md").symlink_to(".env")
    approval = Approval(deny=Rule("read_file", path=denied))
    agent, provider = build("tools: ['@coding']", approval=approval)
    await agent.run("go")
    shown = "".join(message.content for message in provider.requests[0].messages)
    assert attached(shown) == [] and "AGENTS.md is left out" in shown


@pytest.mark.parametrize("rules", ["deny", "always_ask"])
async def test_a_rule_covers_a_stored_attachment_that_a_file_picks(sent, rules):
    approval = Approval(**{rules: Rule(path="own.txt")})
    with pytest.raises(ConfigError, match="policy does not let"):
        await sent("attachments: mine", named_attachments={"mine": "own.txt"}, approval=approval)


async def test_binary_data_is_left_out_of_an_attachment(sent, project):
    (project / "a.tar").write_bytes(b"name" + bytes(5000))
    assert "name[about 5,000 bytes of binary data left out]" in await sent(attach="a.tar")


async def test_denying_fetch_url_stops_a_stored_url_that_a_file_picks(sent):
    with ModelServer([]) as server, pytest.raises(ConfigError, match="policy does not let"):
        stored = {"mine": server.url}
        await sent(
            "attachments: mine", named_attachments=stored, approval=Approval(deny="fetch_url")
        )


def test_a_long_run_of_blanks_in_an_attachment_is_framed():
    text = "<" + " " * 1_000_000 + "x"
    assert text in attachment("a", text)


async def test_the_user_may_attach_a_denied_file_by_name_but_not_by_a_link(sent, project):
    (project / ".env").write_text("KEY=value", encoding="utf-8")
    (project / "notes.md").symlink_to(".env")
    approval = Approval(deny=Rule(path=".env"))
    assert "KEY=value" in await sent(attach=".env", approval=approval)
    with pytest.raises(ConfigError, match=r"link to \.env"):
        await sent(attach="notes.md", approval=approval)


@pytest.mark.parametrize("options", [{"attach": "a.pdf"}, {"references": True}])
async def test_a_pdf_is_attached_as_text(sent, project, options):
    (project / "a.pdf").write_bytes(pdf("Rent </attachment>"))
    message = await sent(prompt="See @a.pdf", **options)
    assert message.startswith('<attachment name="a.pdf">\n[Page 1 of 1]\nRent &lt;/attachment>\n')


async def test_a_folder_is_attached_file_by_file_and_what_is_left_out_is_told(build, project):
    (project / "notes/deep").mkdir(parents=True)
    for name in ("b.txt", "deep/c.txt", ".env", "ignored.log", "secret.txt"):
        (project / "notes" / name).write_text(f"Text of {name}", encoding="utf-8")
    (project / ".gitignore").write_text("*.log", encoding="utf-8")
    (project / ".git").mkdir()
    (project / "notes/a.pdf").write_bytes(pdf("Text of a.pdf"))
    (project / "notes/blob").write_bytes(b"\0\xff\xfe\1" * 9)
    (project / "notes/link").symlink_to("../own.txt")
    approval = Approval(deny=[Rule("read_file", path="**/secret.txt")])
    agent, provider = build(attach="notes/", approval=approval)

    warnings = [event.message async for event in agent.stream("go") if event.type == "warning"]

    message = provider.requests[0].messages[-1].content
    assert attached(message) == ["a.pdf", "b.txt", "deep/c.txt"]
    assert '<attachment name="notes/deep/c.txt">' in message
    left_out = [warning.partition(" is not attached.")[0] for warning in warnings]
    assert left_out == ["notes/blob", "notes/link", "notes/secret.txt"]


@pytest.mark.parametrize(("count", "cause"), [(0, "has no file"), (201, "201 files.*forge batch")])
async def test_a_folder_with_no_files_or_too_many_is_refused(sent, project, count, cause):
    (project / "notes").mkdir()
    for number in range(count):
        (project / f"notes/{number}").touch()
    with pytest.raises(ConfigError, match=cause):
        await sent(attach="notes")


def image_counts(provider):
    return [sum(len(m.images) for m in request.messages) for request in provider.requests]


@pytest.mark.parametrize(
    ("fields", "options"),
    [("", {"attach": "a.png"}), ("", {"references": True}), ("attachments: [a.png]", {})],
)
async def test_an_image_is_attached_once_until_it_changes(build, project, fields, options):
    agent, provider = build(fields, replies=[done()] * 3, **options)
    for colour in ("red", "red", "blue"):
        (project / "a.png").write_bytes(picture(colour))
        await agent.run("See @a.png")
    assert image_counts(provider) == [1, 1, 2]
    assert '<attachment name="a.png">\n[image ' in provider.requests[0].messages[-1].content


async def test_each_step_sees_the_images_even_after_a_restart(build, project):
    steps = "<!-- forge:step name=one -->\nLook.\n<!-- forge:step name=two -->\nAgain.\n"
    stored = {"history": project / "h.db", "conversation_id": "c"}
    first, _ = build("", steps, [call("ask_question", question="Which?")], **stored)
    await first.run("go", images=picture())
    second, provider = build("", steps, [done(), done()], **stored)
    await second.run("That.")
    assert image_counts(provider) == [1, 1]


async def test_a_template_that_reads_an_image_is_warned(build, project):
    (project / "a.png").write_bytes(picture())
    agent, _ = build("", "{{ read_text('a.png') }}")
    warnings = [event.message async for event in agent.stream("go") if event.type == "warning"]
    assert "Make it an attachment" in warnings[0]
