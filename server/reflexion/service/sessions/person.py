"""The person's side of a conversation: hears their words, and brings their rules up at the act."""

from collections import defaultdict
from pathlib import Path

from reflexion.service.advice import hold
from reflexion.service.base.arguments import Intake
from reflexion.service.sessions import heard, speech
from reflexion.service.sessions.conversation import Conversation, join
from reflexion.service.sessions.events import AboutToAct, PersonSpoke
from reflexion.terminal.commands.acts import Act, acts_of
from reflexion.terminal.worktree.git import root_of
from reflexion_store.records import MemoKind

MOST_FOLDERS = 20
REMINDER = (
    "Reflexion: if the user just stated a rule that should hold in later conversations too, keep "
    "it with reflexion_remember. If it is only about this task, do not. Either way, go on."
)


def hear(conversation: Conversation, event: PersonSpoke) -> bool:
    """Keep their words for a day. Returns whether the agent should be reminded of the tool."""
    name = conversation.agent.conversation
    if not (words := speech.own_words(event.text)):
        return event.is_refusal and not event.is_past
    heard.note_turn(name, heard.Turn(event.at, Intake(event.text).clean(words)))
    if event.is_past:
        return False
    return heard.follows_refusal(name) or event.is_refusal or speech.sounds_like_a_rule(words)


def take_kept(conversation: Conversation) -> dict[str, str]:
    """The id of each newly kept rule, with the person's line about it. Each is given once."""
    memos = conversation.memos(MemoKind.KEPT)
    conversation.store.memos.delete(each.id for each in memos)
    return {each.subject: each.value for each in memos}


def rules_at(conversation: Conversation, event: AboutToAct) -> list[hold.Due]:
    """An act in another repository answers to that one's rules."""
    acts = [*acts_of(event.line, event.folder), *(Act(e.parent, file=e) for e in event.files)]
    folders = list(dict.fromkeys(act.folder for act in acts))[:MOST_FOLDERS]
    roots = {folder: root_of(folder) for folder in folders if folder != event.folder}
    by_root = defaultdict[Path | None, list[Act]](list)
    for act in acts:
        by_root[roots.get(act.folder) or conversation.project.root].append(act)
    rules = dict[str, hold.Due]()
    for root, its_acts in by_root.items():
        there: Conversation | None = conversation
        if root and root != conversation.project.root:
            there = join(conversation.workspace, conversation.agent, root)
        if there and there.project.settings.hold:
            rules |= {e.rule.id: e for e in hold.rules_before(there.store, there.project, its_acts)}
    return list(rules.values())
