"""The server's nodes: one for each variable of the catalogue, whose id is its path."""

from collections.abc import Mapping
from datetime import UTC, datetime

from asyncua import Server, ua

from titerwatch.core.result import PROBABILITY
from titerwatch.core.text.units import unit_key
from titerwatch.daemon.plant.catalogue import Entry
from titerwatch.daemon.plant.server.history import has_history
from titerwatch.daemon.plant.server.writes import is_writable
from titerwatch.daemon.plant.signals import Signal
from titerwatch.daemon.worker.messages import ModelFacts

NAMESPACE = "urn:titerwatch"
UNITS_NAMESPACE = "http://www.opcfoundation.org/UA/units/un/cefact"
NO_UNIT_ID = -1  # of a unit that clients must take by its name
_UNIT_CODES = {  # by `unit_key`, from the OPC Foundation's UNECE_to_OPCUA.csv
    "g/l": "GL",
    "mg/l": "M1",
    "ug/l": "H29",
    "mol/l": "C38",
    "mmol/l": "M33",
    "%": "P1",
    "s": "SEC",
    "h": "HUR",
}
_BLANKS = {"Boolean": False, "String": "", "Float": 0.0, "Double": 0.0}  # and 0 for whole numbers


class Nodes:
    """The nodes, and what they show. A variable is written only when it changes, as that wakes clients."""

    def __init__(self, server: Server, entries: Mapping[str, Entry], models: Mapping[str, ModelFacts]) -> None:
        self._server, self._entries, self._models = server, entries, models
        self._namespace = 0  # its index, which `create` learns
        self._shown: dict[str, Signal] = {}
        self._last_signals: Mapping[str, Signal] = {}

    async def create(self) -> None:
        """Add every node to a server that is initialised."""
        self._namespace = await self._server.register_namespace(NAMESPACE)
        root = self._server.nodes.objects
        parents = {("", ""): root}
        for name, model in self._models.items():
            monitor = parents[name, ""] = await root.add_object_with_id(self._node_id(name), self._browse_name(name))
            for analyte in model.units:
                node_id = self._node_id(f"{name}/{analyte}")
                parents[name, analyte] = await monitor.add_object_with_id(node_id, self._browse_name(analyte))
        for entry in self._entries.values():
            await self._add_variable(parents[entry.monitor, entry.analyte].nodeid, entry)

    def entry_of(self, node_id: ua.NodeId) -> Entry | None:
        """Return the variable that has this id, if it is one of ours."""
        return self._entries.get(node_id.Identifier) if node_id.NamespaceIndex == self._namespace else None

    async def show(self, signals: Mapping[str, Signal]) -> None:
        """Set the variables that have changed. No client is served in between, so one read never mixes two results."""
        if signals is self._last_signals:
            return
        self._last_signals = signals
        for path, signal in signals.items():
            if self._shown.get(path) != signal:
                self._shown[path] = signal
                data = signal.as_served(self._entries[path].variable)
                data.ServerTimestamp = datetime.now(UTC)
                await self._server.write_attribute_value(self._node_id(path), data)

    async def _add_variable(self, parent: ua.NodeId, entry: Entry) -> None:
        """Add a variable, with its unit and range if it has them."""
        variable, properties = entry.variable, self._properties(entry)
        access = ua.AccessLevel.CurrentRead.mask
        if is_writable(entry):
            access |= ua.AccessLevel.CurrentWrite.mask
        if has_history(entry):
            access |= ua.AccessLevel.HistoryRead.mask
        attributes = ua.VariableAttributes(
            DisplayName=ua.LocalizedText(entry.name),
            Description=ua.LocalizedText(variable.description),
            Value=ua.Variant(_BLANKS.get(variable.type, 0), ua.VariantType[variable.type]),
            DataType=ua.NodeId(getattr(ua.ObjectIds, variable.type)),
            ValueRank=ua.ValueRank.Scalar,
            AccessLevel=access,
            UserAccessLevel=access,
            Historizing=has_history(entry),
        )
        definition = ua.ObjectIds.BaseDataVariableType
        if properties:
            definition = ua.ObjectIds.AnalogItemType if "EURange" in properties else ua.ObjectIds.BaseAnalogType
        item = ua.AddNodesItem(
            ParentNodeId=parent,
            ReferenceTypeId=ua.NodeId(ua.ObjectIds.HasComponent),
            RequestedNewNodeId=self._node_id(entry.path),
            BrowseName=self._browse_name(entry.name),
            NodeClass=ua.NodeClass.Variable,
            NodeAttributes=attributes,
            TypeDefinition=ua.NodeId(definition),
        )
        [added] = await self._server.iserver.isession.add_nodes([item])
        added.StatusCode.check()
        node = self._server.get_node(added.AddedNodeId)
        for name, value in properties.items():  # clients look for these in the standard's own namespace
            node_id = self._node_id(f"{entry.path}/{name}")
            await node.add_property_with_id(node_id, ua.QualifiedName(name, 0), ua.Variant.from_python(value))

    def _properties(self, entry: Entry) -> dict[str, object]:
        """Return a variable's unit, and the range that its model was calibrated for, as far as it has them."""
        unit = entry.variable.unit
        if unit is None:
            return {}
        if unit:
            return {"EngineeringUnits": _engineering_units(unit)}
        model = self._models[entry.monitor]
        unit = model.units[entry.analyte]
        properties = {"EngineeringUnits": _engineering_units(unit)}
        if ends := (0.0, 1.0) if unit == PROBABILITY else model.ranges.get(entry.analyte):
            properties["EURange"] = ua.Range(*ends)
        return properties

    def _node_id(self, path: str) -> ua.NodeId:
        """Return the id by which clients ask for a node."""
        return ua.NodeId(path, self._namespace)

    def _browse_name(self, name: str) -> ua.QualifiedName:
        """Return the name that clients list a node under."""
        return ua.QualifiedName(name, self._namespace)


def _engineering_units(unit: str) -> ua.EUInformation:
    """Return a unit as OPC UA describes one. Its id is the letters of its UNECE code, read as one number."""
    code = _UNIT_CODES.get(unit_key(unit))
    unit_id = int.from_bytes(code.encode()) if code else NO_UNIT_ID
    return ua.EUInformation(UNITS_NAMESPACE, unit_id, ua.LocalizedText(unit), ua.LocalizedText(unit))
