"""What each role may change from the page and over OPC UA. The command line needs no login."""

from typing import get_args

from titerwatch.daemon.commands import requests
from titerwatch.daemon.commands.requests import Role
from titerwatch.daemon.journal.reader import JournalReader

USUAL_ROLE: Role = "operator"  # also of the users from before there were roles
OperatorCommand = (
    requests.Acknowledge | requests.Shelve | requests.BatchChange | requests.Review | requests.Sampled | requests.Lab
)
EngineerCommand = requests.Learn | requests.SetPoint  # and a `Deploy`, once its model has been tested


def includes(role: Role, other: Role) -> bool:
    """Return whether a role may do all that another may."""
    roles = get_args(Role)
    return roles.index(role) >= roles.index(other)


def role_of(journal: JournalReader, user: str) -> Role:
    """Return a user's role, which the audit log keeps."""
    change = journal.changes.last("user", name=user)
    role: Role = change.detail.get("role", USUAL_ROLE) if change else USUAL_ROLE
    return role
