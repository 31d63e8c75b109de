"""The playbook and single reflections, as resources."""

from mcp.types import Resource, ResourceTemplate, TextResourceContents

from reflexion.service.lessons.playbook import PlaybookRequest, playbook
from reflexion.service.upkeep.stories import ShowRequest, readable_story
from reflexion.service.workspace import Workspace
from reflexion_store import NotFound

PLAYBOOK = Resource(
    uri="reflexion://playbook",
    name="playbook",
    description="This project's accepted and verified lessons.",
    mime_type="text/markdown",
)
REFLECTION = ResourceTemplate(
    uri_template="reflexion://reflections/{id}",
    name="reflection",
    description="One reflection, whole, with its failures, their fixes and its history.",
    mime_type="application/json",
)


def read(workspace: Workspace, uri: str) -> TextResourceContents:
    if uri == PLAYBOOK.uri:
        text = playbook(workspace, PlaybookRequest()).text
        return TextResourceContents(uri=uri, text=text, mime_type=PLAYBOOK.mime_type)
    folder, _, record_id = uri.rpartition("/")
    if f"{folder}/{{id}}" == REFLECTION.uri_template:
        text = readable_story(workspace, ShowRequest.parse({"id": record_id})).model_dump_json()
        return TextResourceContents(uri=uri, text=text, mime_type=REFLECTION.mime_type)
    raise NotFound(f"No such resource. Use {PLAYBOOK.uri} or {REFLECTION.uri_template}.")
