"""Acts on a row of a list that nothing in the task points to."""

import pytest

from forge import DefaultAgent, Reason, tool
from forge.prompts import advice
from tests.model.test_intent import SizedProvider
from tests.scripting import call

LIST = call("list_bikes")
LOCK = call("lock_bike", bike_id="B1")


def list_bikes() -> list:
    """List the bikes."""
    return [{"id": "B1", "type": "tandem"}, {"id": "B2", "type": "folding"}]


def get_rental(rider: str) -> dict:
    """Get a rider's rental."""
    return {"bike_id": "B1"}


def lock_bike(bike_id: str) -> str:
    """Lock a bike."""
    return "Locked."


def agent_with(*replies):
    provider = SizedProvider(list(replies))
    return DefaultAgent(provider, tools=[list_bikes, get_rental, lock_bike], coach=True), provider


def locked(result):
    return [each.arguments["bike_id"] for each in result.writes if each.name == "lock_bike"]


class TestGuesses:
    @pytest.mark.parametrize("answer", ["A.", "C. None"])
    def test_a_row_that_the_model_does_not_pick_again_is_refused(self, answer):
        agent, provider = agent_with(LIST, LOCK, answer, "Which bike?")
        result = agent.run_sync("Lock the bike that I left outside.")
        assert (result.reason, locked(result)) == (Reason.ASK_QUESTION, [])
        options = f"A. id: B2, type: folding\nB. id: B1, type: tandem\nC. {advice.NOT_SAID}"
        assert options in provider.requests[2].messages[-1].content

    @pytest.mark.parametrize("answer", ["B.", ""])
    def test_a_row_that_is_described_in_other_words_runs(self, answer):
        agent, _ = agent_with(LIST, LOCK, answer, "Done.")
        assert locked(agent.run_sync("Lock the bike for two.")) == ["B1"]

    def test_the_model_is_asked_once_for_a_row(self):
        agent, _ = agent_with(LIST, LOCK, "C.", LOCK, LOCK)
        result = agent.run_sync("Lock the bike that I left outside.")
        assert (result.reason, locked(result)) == (Reason.LOOP, [])

    def test_the_row_runs_once_the_user_has_said_which(self):
        agent, _ = agent_with(LIST, LOCK, "C.", "Which bike?", LOCK, "Done.")
        agent.run_sync("Lock the bike that I left outside.")
        assert locked(agent.run_sync("The tandem.")) == ["B1"]

    @pytest.mark.parametrize(
        ("task", "lookups"),
        [
            ("Lock the tandem bike.", [LIST]),
            ("Lock bike B1.", [LIST]),
            ("Lock any bike.", [LIST]),
            ("Lock the longest bike.", [LIST]),
            ("Lock Kim's bike.", [LIST, call("get_rental", rider="Kim")]),
        ],
    )
    def test_nothing_is_asked_if_the_task_or_a_result_points_to_the_row(self, task, lookups):
        agent, provider = agent_with(*lookups, LOCK, "Done.")
        assert locked(agent.run_sync(task)) == ["B1"]
        assert len(provider.requests) == len(lookups) + 2

    def test_a_task_may_refer_to_the_last_answer(self):
        agent, _ = agent_with(LIST, "The tandem seats two.", LOCK, "Done.")
        agent.run_sync("Which bike seats two?")
        assert locked(agent.run_sync("Lock that bike.")) == ["B1"]

    @pytest.mark.parametrize(("label", "is_asked"), [("id", False), ("rental_id", True)])
    def test_a_lone_row_is_in_doubt_only_if_its_id_is_of_another_kind(self, label, is_asked):
        lone = tool(lambda: [{label: "B1"}], name="list_bikes", description="List the bikes.")
        provider = SizedProvider([LIST, LOCK, "B. None", "Which bike?"])
        agent = DefaultAgent(provider, tools=[lone, lock_bike], coach=True)
        assert locked(agent.run_sync("Lock my bike.")) == ([] if is_asked else ["B1"])

    def test_a_quantity_is_not_taken_for_the_id_of_a_row(self):
        def order_part(part_id: int, quantity: int) -> str:
            """Order a part."""
            return "Ordered."

        rows = [{"id": 1, "name": "bell"}, {"id": 2, "name": "saddle"}]
        parts = tool(lambda: rows, name="list_parts", description="List the parts.")
        order = call("order_part", part_id=2, quantity=1)
        provider = SizedProvider([call("list_parts"), order, "Done."])
        agent = DefaultAgent(provider, tools=[parts, order_part], coach=True)
        assert agent.run_sync("Order a part: a saddle.").writes[-1].name == "order_part"
