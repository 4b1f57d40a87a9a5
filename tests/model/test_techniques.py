import pytest

from forge import ConfigError
from forge.agent.agent import Agent
from forge.model.coaching.coach import TECHNIQUES
from forge.settings import Settings
from tests.model.test_coaching import FIND, Small, find_parcel, return_parcel
from tests.scripting import call, done


def parcels(limit: int = 50) -> str:
    return "None."


async def requests_with(techniques):
    """A run that gives each technique something to do."""
    replies = [FIND, FIND, FIND, call("return_parcel", parcel_id="X"), FIND]
    provider = Small([call("parcels", limit=2), call("parcels"), *replies, done(), done()])
    settings = Settings(techniques=frozenset(techniques))
    agent = Agent(provider, settings, tools=[find_parcel, return_parcel, parcels])
    await agent.run("Return Ada's parcel.")
    return provider.requests


@pytest.mark.parametrize("name", TECHNIQUES)
async def test_each_technique_can_be_switched_alone(name):
    assert await requests_with([name]) != await requests_with([])
    assert await requests_with(TECHNIQUES.keys() - {name}) != await requests_with(TECHNIQUES)


async def test_an_unknown_technique_is_named():
    with pytest.raises(ConfigError, match="no coaching technique 'hints'"):
        await requests_with(["hints"])
