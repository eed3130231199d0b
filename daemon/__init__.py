"""The always-on service: pipeline, journal, alarms, outputs and web page."""
