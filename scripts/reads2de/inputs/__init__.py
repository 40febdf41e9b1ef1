"""Readers of sample sheets, count tables and the other tables that users supply."""
