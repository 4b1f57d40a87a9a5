"""Labels, search, the approval queue and the dialogue, on every kind of store."""

import shutil
from pathlib import Path

import pytest

from forge import ConfigError, DefaultAgent, Environment, Message
from forge.agentfiles import load_agent
from forge.environment import Approval
from forge.memory import ConversationInfo, ConversationMemory, History
from forge.memory.history import sqlite
from forge.providers import ScriptedProvider
from tests.scripting import call, done, scripted

FORMAT_1 = Path(__file__).with_name("format-1.db")
ANN = {"user": "ann"}


class OwnStore:
    """A host's store, with just the methods and arguments that were first published."""

    def __init__(self, store):
        self._store = store
        for name in ("claim", "append", "release", "read", "delete", "close"):
            setattr(self, name, getattr(store, name))

    def find(self, *, conversation_id=None, agent=None, machine=None, limit=None):
        found = self._store.find(
            conversation_id=conversation_id, agent=agent, machine=machine, limit=limit
        )
        return [
            ConversationInfo(i.id, i.agent, i.machine, i.title, i.created, i.updated) for i in found
        ]


@pytest.fixture(params=["built in", "own"])
def history(request, location):
    with History(location) as history:
        yield history if request.param == "built in" else History(OwnStore(history.store))


def talk(history, id, prompt="Hello.", *replies, **options):
    with scripted(*replies, done("Ok"), history=history, conversation_id=id, **options)[0] as agent:
        agent.run_sync(prompt)


def listed(history, **filters):
    return "".join(info.id for info in history.conversations(**filters))


def searched(history, text, **filters):
    return "".join(hit.info.id for hit in history.search(text, **filters))


def test_conversations_are_listed_and_searched_by_all_the_labels_given(history):
    talk(history, "a", "A kettle.", labels={"user": "ann", "shop": "oslo"})
    talk(history, "b", "A kettle.", labels={"user": "bob", "shop": "oslo"})
    talk(history, "c", "A pan.", labels=ANN, name="sales")
    talk(history, "d", 'A kettle for "user":"ann".')
    assert listed(history) == "dcba"
    assert listed(history, labels=ANN) == "ca"
    assert listed(history, labels=ANN, limit=1) == "c"
    assert listed(history, labels=ANN, agent="sales") == "c"
    assert listed(history, labels={"shop": "oslo", "user": "ann"}) == "a"
    assert history.latest(labels={"shop": "oslo"}).labels == {"user": "bob", "shop": "oslo"}
    assert searched(history, "KETTLE", labels=ANN) == "a"
    assert searched(history, "oslo") == ""
    assert history.get("c").to_dict()["labels"] == ANN
    assert len(set(history.conversations(labels=ANN))) == 2


def test_a_label_matches_only_itself(history):
    values = ["ann", "Ann", "an", "", "%", "é\0\ud800", 'x","user":"ann', "ann\\"]
    for number, value in enumerate(values):
        talk(history, str(number), labels={"user": value})
    talk(history, "other", labels={"super.user": "ann"})
    assert [listed(history, labels={"user": value}) for value in values] == list("01234567")
    assert listed(history, labels={"kind": "labels"}) == ""


def test_an_agent_with_other_labels_can_neither_read_nor_write(history):
    memory = ConversationMemory()
    memory.add(Message("user", "Bob's own."))
    options = {"history": history, "conversation_id": "a", "labels": {"user": "bob"}}
    early, provider = scripted(done(), memory=memory, **options)
    talk(history, "a", labels=ANN)
    entries = history.store.read("a")
    for attempt in (
        lambda: scripted(**options),
        lambda: early.run_sync("Go on."),
        lambda: early.run_sync(),
        lambda: early.decide("call_1", True),
    ):
        with pytest.raises(ConfigError, match="does not have the label user='bob'"):
            attempt()
    assert (history.store.read("a"), provider.requests) == (entries, [])
    early.close()


def test_labels_stay_when_an_agent_gives_none_even_past_a_delete(history):
    talk(history, "a", labels=ANN)
    with scripted(done(), done(), history=history, conversation_id="a")[0] as agent:
        agent.run_sync("More.")
        history.delete("a")
        assert listed(history, labels=ANN) == ""
        agent.run_sync("Again.")
    assert listed(history, labels=ANN) == "a"


@pytest.mark.parametrize("labels", ["ann", {"user": 7}, {"user": None}, {'a"b': "c"}, {1: "a"}])
def test_bad_labels_are_refused_and_never_taken_for_no_filter(path, labels):
    with pytest.raises(ConfigError, match="label"):
        scripted(labels=labels)
    with History(path) as history:
        with pytest.raises(ConfigError, match="label"):
            history.conversations(labels=labels)
        with pytest.raises(ConfigError, match="label"):
            history.search("a", labels=labels)


def test_an_agent_file_takes_labels(path, tmp_path):
    file = tmp_path / "plain.md"
    file.write_text(
        "---\nname: plain\ndescription: Plain.\n---\n{{ user_prompt }}", encoding="utf-8"
    )
    with History(path) as history:
        with load_agent(
            file, provider=ScriptedProvider([done()]), history=history, labels=ANN
        ) as agent:
            agent.run_sync("go")
        assert history.latest().labels == ANN


def test_search_finds_any_text_in_any_case(history):
    long = "word " * 20_000
    texts = ["İstanbul", "Straße ΟΔΟΣ", "ПРИВЕТ 你好 𐐀😀", "5 \u212a", 'a"b\\c\nd\0', "50%_[x]^$"]
    talk(history, "a", " | ".join(texts))
    provider = ScriptedProvider([done()], context_window=100_000)
    with DefaultAgent(provider, history=history, conversation_id="l") as agent:
        agent.run_sync(long + "end")
    for text in [*texts, "istanbul", "STRAẞE οδος", "привет 你好 𐐨😀", "5 k", '"B\\', "\\"]:
        assert searched(history, text) == "a", text
    assert searched(history, long + "END") == "l"
    for text in ["5_ ", "5%k", "привед", "u041f", long + "other"]:
        assert searched(history, text) == "", text[:20]


def test_search_sees_calls_and_results_but_not_instructions(history):
    def look_up(query: dict) -> str:
        """Look up."""
        return '{"colour": "teal"}'

    reply = call("look_up", query={"key": ["Zürich", 4.25, True]})
    talk(history, "a", "go", reply, tools=[look_up], system_prompt="Be courteous.")
    for text in ("LOOK_UP", "zÜrich", "4.25", "true", '"colour":', "colour", "teal"):
        assert searched(history, text) == "a", text
    for text in ("courteous", "key", "arguments", "assistant"):
        assert searched(history, text) == "", text


def test_search_passes_over_the_receipt_of_an_answer(history):
    talk(history, "a", "Hello.")
    talk(history, "b", "Delivered to the user.")
    assert searched(history, "delivered") == "b"


def test_a_search_with_no_hit_reads_no_conversation(location, monkeypatch):
    with History(location) as history:
        talk(history, "a", "Привет", system_prompt="Be courteous.")
        monkeypatch.delattr(type(history.store), "read")
        for text in ("warranty", "courteous", "content", "arguments", "user", "time", "привед"):
            assert history.search(text) == []


def test_the_id_of_a_call_is_no_likely_hit(location, monkeypatch):
    with History(location) as history:
        talk(history, "a", "Hello.", call("refund", euros=4), tools=[refund])
        monkeypatch.delattr(type(history.store), "read")
        for text in ("call", "ALL", "call_"):
            assert history.search(text) == []


def test_text_that_looks_like_the_id_of_a_call_is_found(history):
    def echo(id: str) -> str:
        """Echo."""
        return "Done."

    like_an_id = "call_0123456789abcdef"
    talk(history, "a", like_an_id)
    talk(history, "b", "Hello.", call("echo", id=like_an_id), tools=[echo])
    assert searched(history, "call") == "ba"


def test_sqlite_rules_out_a_word_whose_letters_have_rare_cases(path, monkeypatch):
    """Python's regex is the slow test, and "i", "k" and "s" each have a case outside ASCII."""
    tested = []
    monkeypatch.setattr(sqlite, "_matches", lambda pattern, entry: tested.append(entry))
    with History(path) as history:
        talk(history, "a", "Where is my order?")
        assert history.search("risk") == []
    assert tested == []


def test_a_history_of_format_1_is_searched_and_takes_labelled_conversations(location, path):
    shutil.copy(FORMAT_1, path)
    with History(path) as old, History(location) as history:
        for info in old.conversations() if location != path else ():
            history.store.claim(info, "copier", take_over=False)
            history.store.append(info.id, "copier", old.store.read(info.id))
            history.store.release(info.id, "copier")
        talk(history, "new", labels=ANN)
        assert [info.labels for info in history.conversations()] == [ANN, {}, {}]
        assert searched(history, "READ.") == "finished"
        with pytest.raises(ConfigError, match="Labels cannot change"):
            talk(history, "finished", labels=ANN)
        talk(history, "finished")


def refund(euros: int) -> str:
    """Refund the customer."""
    return "Refunded."


def suspending(history, id, *replies, **options):
    environment = Environment([refund], approval=Approval(suspend=True))
    options |= {"environment": environment, "history": history, "conversation_id": id}
    return scripted(*replies, **options)[0]


def queued(history, **filters):
    return [(info.id, each.arguments["euros"]) for info, each in history.pending(**filters)]


def test_pending_lists_the_calls_that_are_undecided(history):
    talk(history, "plain", '{"kind":"hold"}')
    with (
        suspending(
            history, "a", call("refund", euros=1) + call("refund", euros=2), labels=ANN
        ) as a,
        suspending(history, "b", call("refund", euros=3), done()) as b,
    ):
        first, _ = a.run_sync("Refund both.").pending
        b.run_sync("Refund it.")
        assert queued(history) == [("b", 3), ("a", 1), ("a", 2)]
        assert queued(history, labels=ANN) == [("a", 1), ("a", 2)]
        a.decide(first.id, True)
        b.run_sync("Never mind.")
        assert queued(history) == [("a", 2)]
        a.run_sync()
    assert queued(history) == [("a", 2)]


def test_a_call_stays_in_the_queue_while_an_earlier_one_runs(history):
    seen = []
    with suspending(history, "a", call("refund", euros=1) + call("refund", euros=2)) as agent:
        agent.decide(agent.run_sync("Refund both.").pending[0].id, True)
        agent.unregister_tool("refund")

        @agent.register_tool
        def refund(euros: int) -> None:
            """Refund the customer."""
            seen.append((history.get("a").result, queued(history)))

        agent.run_sync()
    assert seen == [(None, [("a", 2)])]


def test_pending_reads_no_conversation_that_has_gone_on(location, monkeypatch):
    with History(location) as history:
        with suspending(history, "a", call("refund", euros=1), done()) as agent:
            agent.decide(agent.run_sync("Refund it.").pending[0].id, True)
            agent.run_sync()
        monkeypatch.delattr(type(history.store), "read")
        assert history.pending() == []


def dialogue(path):
    with History(path) as history:
        return [(message.role, message.content) for message in history.get("a").dialogue]


def test_the_dialogue_has_what_the_user_wrote_and_the_answers(path):
    replies = [
        call("ask_question", suggestions=["1"], question="How much?"),
        "I will refund it." + call("refund", euros=1) + done("Too early."),
        "Sent back with a reminder.",
        done("Refunded."),
        "Also sent back.",
        "You are welcome.",
    ]
    options = {"history": path, "conversation_id": "a", "system_prompt": "Be brief."}
    with scripted(*replies, tools=[refund], **options)[0] as agent:
        agent.run_sync("Refund me.")
        agent.follow_up("Thanks.")
        agent.run_sync("One euro.")
    assert dialogue(path) == [
        ("user", "Refund me."),
        ("assistant", "How much?"),
        ("user", "One euro."),
        ("assistant", "Refunded."),
        ("user", "Thanks."),
        ("assistant", "You are welcome."),
    ]


def test_the_dialogue_gives_a_typed_answer_as_json(path):
    with scripted('["é"]', output_type=list[str], history=path, conversation_id="a")[0] as agent:
        result = agent.run_sync("Name a letter.")
    assert dialogue(path) == [("user", "Name a letter."), ("assistant", result.text)]


def test_the_words_that_end_a_refused_turn_are_no_answer(path):
    replies = [call("refund", euros=977)] * 3
    options = {"history": path, "conversation_id": "a", "coach": True}
    with scripted(*replies, tools=[refund], **options)[0] as agent:
        assert agent.run_sync("Refund me.").reason == "loop"
    assert dialogue(path) == [("user", "Refund me.")]
