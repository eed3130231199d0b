"""A batch's report. `building.py` gathers it from the journal, and `page.py` draws it for the command and the page."""
