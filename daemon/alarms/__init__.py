"""Alarms: when a reading or a part of the service needs someone to look."""
