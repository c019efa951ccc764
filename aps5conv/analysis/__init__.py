"""Arithmetic on captures and profiles. Nothing here reads or writes a file."""
