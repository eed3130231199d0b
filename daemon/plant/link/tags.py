"""Find the site's tags, and put our values into each one's own type."""

import math
from dataclasses import dataclass

from asyncua import Client, Node, ua
from asyncua.common.ua_utils import data_type_to_variant_type

from titerwatch.daemon.config.plant import EVENTS, SAMPLED, Input
from titerwatch.daemon.plant.catalogue import Role, Scalar, Variable
from titerwatch.daemon.plant.signals import MAX_FLOAT

_WHOLE_NUMBERS = {  # that each type holds
    "SByte": range(-(2**7), 2**7),
    "Byte": range(2**8),
    **{f"Int{bits}": range(-(2 ** (bits - 1)), 2 ** (bits - 1)) for bits in (16, 32, 64)},
    **{f"UInt{bits}": range(2**bits) for bits in (16, 32, 64)},
}
_NUMBERS = {*_WHOLE_NUMBERS, "Float", "Double"}
_TEXTS = {"String", "LocalizedText"}
_ANY = "Variant"  # the type of a tag that declares none in particular, and has no value to go by
_PULSE_WRAPS = {"Boolean": 2, "Float": 2**24} | {name: numbers.stop for name, numbers in _WHOLE_NUMBERS.items()}


class TagError(Exception):
    """One tag cannot be used, though the link works. The message goes on from the tag's name."""


@dataclass
class Tag:
    """One of the site's tags."""

    node: Node
    type: str  # as OPC UA names it
    data: ua.DataValue  # what it held when it was found

    def variant(self, value: Scalar, variable: Variable) -> ua.Variant:
        """Return a value in this tag's type. A counter wraps round; any other number that does not fit is refused."""
        type_ = variable.type if self.type == _ANY else self.type
        if type_ in _TEXTS:
            return ua.Variant.from_python(str(value) if type_ == "String" else ua.LocalizedText(str(value)))
        assert not isinstance(value, str)
        if variable.role is Role.PULSE and type_ in _PULSE_WRAPS:
            value %= _PULSE_WRAPS[type_]
        if type_ == "Boolean":
            return ua.Variant(bool(value), ua.VariantType.Boolean)
        if type_ in _WHOLE_NUMBERS and round(value) in _WHOLE_NUMBERS[type_]:
            return ua.Variant(round(value), ua.VariantType[type_])
        if type_ == "Double" or (type_ == "Float" and abs(value) <= MAX_FLOAT):
            return ua.Variant(float(value), ua.VariantType[type_])
        raise TagError(f"is of the type {type_}, which the value does not fit")

    def no_number(self, variable: Variable) -> ua.Variant:
        """Return what says in this tag's type that there is no number, or raise if the type has no such value."""
        type_ = variable.type if self.type == _ANY else self.type
        if type_ in _TEXTS:
            return self.variant("", variable)
        if type_ in _WHOLE_NUMBERS:
            raise TagError(f"takes no status, and as {type_} it cannot show that there is no number; use a Float")
        return ua.Variant(math.nan, ua.VariantType[type_])


async def tag_to_read(client: Client, node_id: str, path: str) -> Tag:
    """Return the tag that an input is read from, or raise why it cannot be."""
    input_ = Input.at(path)
    types = _NUMBERS | (_TEXTS if input_.name in EVENTS else set())
    if input_.name == SAMPLED or input_.is_variable:
        types.add("Boolean")
    return await _find(client, node_id, ua.AccessLevel.CurrentRead, types)


async def tag_to_write(client: Client, node_id: str, variable: Variable) -> Tag:
    """Return the tag that a variable is written to, or raise why it cannot be."""
    types = _TEXTS | (set() if variable.type == "String" else _NUMBERS)
    if variable.type == "Boolean" or variable.role is Role.PULSE:
        types.add("Boolean")
    return await _find(client, node_id, ua.AccessLevel.CurrentWrite, types)


async def _find(client: Client, node_id: str, access: ua.AccessLevel, types: set[str]) -> Tag:
    """Return a tag that holds one value of one of these types, and that this user has this access to."""
    node = client.get_node(await _resolved(client, node_id))
    attributes = ua.AttributeIds
    data_type, rank, allowed, data = await node.read_attributes(
        [attributes.DataType, attributes.ValueRank, attributes.UserAccessLevel, attributes.Value]
    )
    if not data_type.StatusCode.is_good():
        is_unknown = data_type.StatusCode.value == ua.StatusCodes.BadNodeIdUnknown
        raise TagError("does not exist" if is_unknown else f"is no variable ({data_type.StatusCode.name})")
    if not (allowed.to_python() or 0) & access.mask:
        raise TagError(f"may not be {'read' if access is ua.AccessLevel.CurrentRead else 'written'} by this user")
    if (rank.to_python() or 0) > 0 or isinstance(data.to_python(), list):
        raise TagError("is an array; name a tag that holds one value")
    type_ = (await data_type_to_variant_type(client.get_node(data_type.to_python()))).name
    if type_ == _ANY and data.to_python() is not None:
        type_ = data.Value.VariantType.name
    if type_ not in (*types, _ANY):
        raise TagError(f"is of the type {type_}; name a tag with {'a number' if 'Double' in types else 'a text'}")
    return Tag(node, type_, data)


async def _resolved(client: Client, node_id: str) -> ua.NodeId:
    """Return a node's id. A namespace that is named is looked up, since its index can change with a restart."""
    try:
        parsed = ua.ExpandedNodeId.from_string(node_id)
    except (ua.UaError, ValueError) as error:
        raise TagError("is no node id") from error
    index = parsed.NamespaceIndex
    if parsed.NamespaceUri:
        namespaces = await client.get_namespace_array()
        if parsed.NamespaceUri not in namespaces:
            raise TagError("is in a namespace that the server does not have")
        index = namespaces.index(parsed.NamespaceUri)
    return ua.NodeId(parsed.Identifier, index)
