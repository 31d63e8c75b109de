"""Bearer tokens, by which a caller reaches the store over HTTP."""

import hashlib
import re
import secrets
from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, Field

from reflexion.service.base.arguments import Arguments, FilledText, Result
from reflexion.service.base.workspace import EVERY_PROJECT, Workspace
from reflexion.text.redact import redact
from reflexion_store import InvalidInput, NotFound, Store
from reflexion_store.records import Model, Token

PREFIX = "rfx_"
"""Redaction knows it, so a token that shows up in a failure's output is not stored."""
RANDOM_BYTES = 32


def _fit_for_logs(name: str) -> str:
    if not re.fullmatch(r"\w[\w .@+:/-]{0,99}", name):
        raise ValueError("must be up to 100 letters, digits and `.@+:/-`, as in ci or ana@laptop")
    if redact(name) != name:
        raise ValueError("looks like a secret. Give the token's name, as `token list` shows it")
    return name


class TokenRequest(Arguments):
    name: Annotated[str, AfterValidator(_fit_for_logs)]


class CreateRequest(TokenRequest):
    # Not optional, so that the empty text of an unset shell variable cannot mean every project.
    project: FilledText = EVERY_PROJECT
    read_only: bool = False


class TokenView(Model):
    name: str
    project: str | None = Field(description="Null for a token that reaches every project.")
    read_only: bool
    created_at: datetime


class Created(Result, TokenView):
    token: str = Field(description="Shown this once. Only its hash is kept.")


class TokenList(Result):
    tokens: list[TokenView]


class Revoked(Result):
    name: str


def create(workspace: Workspace, request: CreateRequest) -> Created:
    store, secret = workspace.store, PREFIX + secrets.token_hex(RANDOM_BYTES)
    token = Token(
        name=request.name,
        project=workspace.project(request.project).name,
        digest=_digest(secret),
        read_only=request.read_only,
    )
    with store.transaction():
        if store.tokens.count(name=token.name):
            raise InvalidInput(
                f"There is a token named {token.name}. Choose another name, or revoke that one."
            )
        store.tokens.add(token)
    return Created(**dict(_view(token)), token=secret)


def list_tokens(workspace: Workspace, request: Arguments) -> TokenList:
    return TokenList(tokens=[_view(token) for token in workspace.store.tokens.all()])


def revoke(workspace: Workspace, request: TokenRequest) -> Revoked:
    if not workspace.store.tokens.delete([request.name], by="name"):
        raise NotFound(f"No token is named {request.name}. `reflexion token list` shows the names.")
    return Revoked(name=request.name)


def authenticate(store: Store, secret: str) -> Token | None:
    """Nothing is cached, so a revocation holds at once on every replica."""
    return store.tokens.newest(digest=_digest(secret)) if secret.startswith(PREFIX) else None


def _digest(secret: str) -> str:
    """A fast hash is enough: unlike a password, 256 random bits cannot be guessed."""
    return hashlib.sha256(secret.encode()).hexdigest()


def _view(token: Token) -> TokenView:
    project = None if token.project == EVERY_PROJECT else token.project
    return TokenView.model_validate(dict(token) | {"project": project})
