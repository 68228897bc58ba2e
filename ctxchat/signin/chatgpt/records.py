"""Keeps what is known of the user's ChatGPT account.

The *grant* holds the tokens, and is kept as a secret. The *registration* holds none, and outlasts a sign-out, so that
the next sign-in is the same app in the user's ChatGPT settings, with the same limits.
"""

import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from ctxchat.core.error import ChatError, unwritable
from ctxchat.core.private import replace_private
from ctxchat.signin import tokens, vault
from ctxchat.signin.chatgpt import NAME

_FILE_NAME = "chatgpt.json"


class Grant(Struct, frozen=True):
    client_id: str
    access_token: str
    refresh_token: str
    expires_at: float  # of the access token

    def __repr__(self) -> str:
        return f"Grant({self.client_id!r})"


class Registration(Struct, frozen=True):
    host_id: str  # random; it tells this installation from the user's others
    client_id: str = ""  # OpenAI issues one for each account
    subject: str = ""  # OpenAI's id for the account
    email: str = ""
    needs_consent: bool = False  # the user signed in, but did not let ctxchat use the plan


def is_signed_in() -> bool:
    """This opens no keyring, and asks nobody whether the sign-in still holds."""
    return NAME in tokens.places()


def read_grant() -> Grant | None:
    return _decoded(tokens.read(NAME))


def update_grant(change: Callable[[Grant | None], Grant | None]) -> Grant | None:
    """Keep and return what `change` makes of the grant. No other program changes it meanwhile."""

    def change_text(text: str | None) -> str | None:
        grant = change(_decoded(text))
        return msgspec.json.encode(grant).decode() if grant else None

    return _decoded(tokens.update(NAME, change_text))


def read_registration() -> Registration | None:
    with suppress(OSError, ValueError, msgspec.DecodeError, ChatError):
        return msgspec.json.decode(_file().read_bytes(), type=Registration)
    return None


def registration_for_sign_in() -> Registration:
    """Return the registration. OpenAI wants the host's id to be on disk before the first sign-in."""
    if registration := read_registration():
        return registration
    registration = Registration(uuid.uuid4().urn)
    keep_registration(registration)
    return registration


def keep_registration(registration: Registration) -> None:
    with vault.locked(_FILE_NAME):
        try:
            replace_private(_file(), msgspec.json.encode(registration))
        except OSError as error:
            raise unwritable(_file(), error) from None


def _file() -> Path:
    if beside := tokens.token_file():
        return beside.with_name(_FILE_NAME)
    raise ChatError("usage", "No sign-in can be kept in this run.")


def _decoded(text: str | None) -> Grant | None:
    """A damaged grant counts as none, which a new sign-in mends."""
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(text or "", type=Grant)
    return None
