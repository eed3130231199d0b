"""What a measurement is for. Only samples are charted and held to limits."""

import re
from collections.abc import Iterable, Mapping
from typing import Literal

from titerwatch.core.text.names import cell

Role = Literal["sample", "blank", "standard", "control", "empty"]
_WORDS: dict[Role, str] = {
    "blank": "blank|blk|nsb",
    "standard": "standard|std|calibrator",
    "control": r"(?:(?:pos(?:itive)?|neg(?:ative)?)[ _.-]*)?(?:control|ctrl)|qc",
    "empty": "empty|unused",
}
_ROLES = "|".join(f"(?P<{role}>{words})" for role, words in _WORDS.items())
# A name must be little more than its role: `control_reactor_7` is product, and must be watched.
# `++` gives no digit back, or every way to split a long number in three would be tried.
_NAME = re.compile(
    rf"(?:{_ROLES})s?(?:[ _:#-]*+[a-z]?[\d.]++(?:[a-zµ]{{1,2}}[_/]?[mµu]?l|[a-z%]{{0,3}})|[ _-][a-z]){{0,3}}", re.I
)
_LAST_WORD = re.compile(r"[ _-](?:(?P<blank>blank)|(?P<empty>empty))[ _:#-]*\d*$", re.I)
# The letter before a well's number in the layouts of BMG's MARS software.
_MARS_CODES: dict[str, Role] = {"B": "blank", "S": "standard", "C": "control", "P": "control", "N": "control"}


def role_in(text: str) -> Role | None:
    """Return the role that a text such as `Blank 2` or `neg ctrl` names, or None if it says more than a role."""
    match = _NAME.fullmatch(text.strip())
    if match is None:
        return None
    return next((role for role in _WORDS if match[role]), None)


def role_of(sample: str, metadata: Mapping[str, str]) -> Role:
    """Return a measurement's role: by a column, else by the plate reader's own layout, else by the sample's name."""
    if metadata and (stated := cell(metadata, "role", "sample type")):
        return role_in(stated) or "sample"
    content = metadata.get("content", "")
    if "well" in metadata and (role := role_in(content) or _MARS_CODES.get(content.rstrip("0123456789"))):
        return role
    if role := role_in(sample):
        return role
    if last_word := _LAST_WORD.search(sample):
        return "blank" if last_word["blank"] else "empty"
    return "sample"


def shared_role(roles: Iterable[Role]) -> Role:
    """Return the role of measurements that are answered for together: the first that is not `sample`, if any.

    A measurement is a sample unless something says otherwise, and often only one instrument's file does say so.
    """
    return next((role for role in roles if role != "sample"), "sample")
