"""Who may open the dashboard. The ledger keeps only a digest of each token."""

import hashlib
import secrets
from dataclasses import dataclass

from sqlalchemy import Connection, insert, select, update

from antrum.errors import AntrumError, unknown
from antrum.ledger import leases
from antrum.ledger.names import checked_name
from antrum.ledger.schema import users

ROLES = ("reviewer", "admin")


@dataclass(frozen=True)
class User:
    name: str
    role: str
    revoked: bool = False

    @property
    def is_admin(self) -> bool:
        return self.role == "admin"


def new_token() -> str:
    return secrets.token_urlsafe(32)


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def listed(db: Connection) -> list[User]:
    return [User(row.name, row.role, row.token is None) for row in db.execute(select(users).order_by(users.c.name))]


def find(db: Connection, name: str) -> User | None:
    """In any letter case, so that one person's saves keep one name."""
    folded = checked_name("user", name).casefold()
    return next((user for user in listed(db) if user.name.casefold() == folded), None)


def add(db: Connection, name: str, role: str) -> tuple[User, str]:
    """The user and their token. One who was revoked gets a new token."""
    if (role := role.strip().lower()) not in ROLES:
        raise unknown("role", role, ROLES)
    known, token = find(db, name), new_token()
    if known and not known.revoked:
        raise AntrumError(f"{known.name} has a link already. For a new one, first `antrum user revoke` them.")
    user = User(known.name if known else checked_name("user", name), role)
    change = update(users).where(users.c.name == user.name) if known else insert(users)
    db.execute(change.values(name=user.name, role=role, token=_digest(token)))
    return user, token


def revoke(db: Connection, name: str) -> User:
    """Their saves stay, under their name."""
    if (user := find(db, name)) is None:
        raise unknown("user", name, (user.name for user in listed(db)))
    db.execute(update(users).where(users.c.name == user.name).values(token=None))
    leases.release(db, user.name)
    return user


def with_token(db: Connection, token: str) -> User | None:
    row = db.execute(select(users).where(users.c.token == _digest(token))).first()
    return User(row.name, row.role) if row else None
