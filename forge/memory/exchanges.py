"""Splitting a conversation into exchanges, each kept or pruned whole, and which to prune first."""

from __future__ import annotations

from collections.abc import Sequence

from forge.messages import Message
from forge.prompts.notes import SUMMARY_HEADING

Exchange = list[int]


def exchanges(messages: Sequence[Message]) -> list[Exchange]:
    """The indexes of all but system messages. Results and notes go with what they follow."""
    groups: list[Exchange] = []
    for index, message in enumerate(messages):
        if groups and (message.role == "tool" or (message.is_note and not is_summary(message))):
            groups[-1].append(index)
        elif message.role != "system":
            groups.append([index])
    return groups


def is_from_user(message: Message) -> bool:
    return message.role == "user" and not message.is_note


def is_summary(message: Message) -> bool:
    return message.is_note and message.content.startswith(SUMMARY_HEADING)


def current_request(messages: Sequence[Message]) -> int:
    """The index of the message that set the present task, or -1."""
    for index in reversed(range(len(messages))):
        if is_from_user(messages[index]) and not messages[index].is_steering:
            return index
    return -1


def newest_start(messages: Sequence[Message]) -> int:
    """Where the part starts that the model has yet to act on: its last reply, or a new request."""
    for index in reversed(range(len(messages))):
        message = messages[index]
        if message.role == "assistant" or (is_from_user(message) and not message.is_steering):
            return index
    return 0


def drop_order(messages: Sequence[Message]) -> list[Exchange]:
    """What pruning may drop, first to last.

    An earlier request goes with the last reply to it, as chat templates refuse a conversation
    that the model opens. Summaries, and what the user has added to the present task, go last.
    """
    request = current_request(messages)
    newest = newest_start(messages)
    groups = [group for group in exchanges(messages) if group[0] < newest or group[0] == request]
    order: list[Exchange] = []
    valued: list[Exchange] = []
    opening: Exchange = []
    for position, group in enumerate(groups):
        first = messages[group[0]]
        if group[0] == request:
            continue
        if is_summary(first) or (0 <= request < group[0] and _is_direction(first)):
            valued.append(group)
            continue
        following = messages[groups[position + 1][0]] if position + 1 < len(groups) else None
        answered = following.role == "assistant" if following else request < 0
        if not answered:
            order.append(opening + group)
            opening = []
        elif first.role == "user":
            opening = group
        else:
            order.append(group)
    return order + valued


def _is_direction(message: Message) -> bool:
    """An answer means nothing without its question, so both count."""
    return is_from_user(message) or any(call.name == "ask_question" for call in message.calls)
