"""The techniques, in the order in which they apply. Only a coached model needs to import them."""

from __future__ import annotations

from collections.abc import Collection

from forge.errors import ConfigError
from forge.model.coaching.arithmetic import Arithmetic
from forge.model.coaching.brief_tools import BriefTools
from forge.model.coaching.claims import Claims
from forge.model.coaching.closing import Closing
from forge.model.coaching.conditions import Conditions
from forge.model.coaching.echoes import Echoes
from forge.model.coaching.examples import WorkedExamples
from forge.model.coaching.failed_edits import FailedEdits
from forge.model.coaching.failing_tests import FailingTests
from forge.model.coaching.grounding import Grounding
from forge.model.coaching.guesses import Guesses
from forge.model.coaching.intent import Intent
from forge.model.coaching.line_counts import LineCounts
from forge.model.coaching.long_searches import LongSearches
from forge.model.coaching.lookups import Lookups
from forge.model.coaching.loose_ends import LooseEnds
from forge.model.coaching.mix_ups import MixUps
from forge.model.coaching.named_results import NamedResults
from forge.model.coaching.pacing import Pacing
from forge.model.coaching.plain_answers import PlainAnswers
from forge.model.coaching.plain_files import PlainFiles
from forge.model.coaching.polling import Polling
from forge.model.coaching.promises import Promises
from forge.model.coaching.read_first import ReadFirst
from forge.model.coaching.reminders import Reminders
from forge.model.coaching.repeats import Repeats
from forge.model.coaching.requests import Requests
from forge.model.coaching.rereads import Rereads
from forge.model.coaching.retests import Retests
from forge.model.coaching.scope import EditScope
from forge.model.coaching.signposts import Signposts
from forge.model.coaching.slips import Slips
from forge.model.coaching.technique import Technique

TECHNIQUES: dict[str, type[Technique]] = {
    technique.name: technique
    for technique in (
        BriefTools,
        PlainFiles,
        LineCounts,
        LongSearches,
        FailingTests,
        Retests,
        Pacing,
        Requests,
        Intent,
        ReadFirst,
        EditScope,
        Slips,
        Signposts,
        FailedEdits,
        Rereads,
        Repeats,
        Grounding,
        Promises,
        Claims,
        Echoes,
        LooseEnds,
        PlainAnswers,
        Closing,
        WorkedExamples,
        Lookups,
        NamedResults,
        Conditions,
        Polling,
        Reminders,
        Arithmetic,
        MixUps,
        Guesses,
    )
}


def techniques_named(names: Collection[str]) -> list[Technique]:
    if unknown := set(names) - TECHNIQUES.keys():
        raise ConfigError(
            f"There is no coaching technique {min(unknown)!r}. Use {', '.join(TECHNIQUES)}."
        )
    return [make() for name, make in TECHNIQUES.items() if name in names]
