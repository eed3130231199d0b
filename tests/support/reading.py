"""Reads content as a file of it would be read."""

import csv
import io

import openpyxl
from fastnumbers import try_real

from titerwatch.drivers import formats
from titerwatch.drivers.formats.document import Document
from titerwatch.drivers.settings import ReadSettings


def document(content):
    return Document("file", content.encode() if isinstance(content, str) else content, ReadSettings(time_zone="UTC"))


def parse(content):
    return formats.parse(document(content))


def as_workbook(*texts):
    """Return a workbook with a page of notes, and then a page for each text."""
    book = openpyxl.Workbook()
    book.active.append(["Protocol"])
    for text in texts:
        sheet = book.create_sheet()
        for row in csv.reader(io.StringIO(text), delimiter="\t" if "\t" in text else ","):
            sheet.append([try_real(cell) for cell in row])
    book.save(content := io.BytesIO())
    return content.getvalue()
