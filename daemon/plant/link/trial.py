"""Try every tag of `plant`, for `check`. Nothing is written, since a loop may be acting on the tags."""

import asyncio
from collections.abc import Mapping

from titerwatch.core.errors import TiterwatchError
from titerwatch.daemon.config.plant import Plant
from titerwatch.daemon.plant.catalogue import Entry
from titerwatch.daemon.plant.link.connection import connected
from titerwatch.daemon.plant.link.reading import value_in
from titerwatch.daemon.plant.link.tags import TagError, tag_to_read, tag_to_write


def tag_mistakes(plant: Plant, entries: Mapping[str, Entry]) -> list[str]:
    """Return why there can be no session, or else a mistake for each tag that cannot be used."""
    try:
        return asyncio.run(_try_tags(plant, entries))
    except TiterwatchError as error:
        return [f"plant.url: {error}"]


async def _try_tags(plant: Plant, entries: Mapping[str, Entry]) -> list[str]:
    """Look each tag up in one session, and return the mistakes."""
    mistakes = []
    async with connected(plant) as client:
        for path, node_id in plant.read.items():
            try:
                value_in((await tag_to_read(client, node_id, path)).data, path)
            except TagError as error:
                mistakes.append(f"plant.read.{path}: {node_id} {error}")
        for path, node_id in plant.write.items():
            try:
                if path in entries:  # or else `path_mistakes` reports it
                    await tag_to_write(client, node_id, entries[path].variable)
            except TagError as error:
                mistakes.append(f"plant.write.{path}: {node_id} {error}")
    return mistakes
