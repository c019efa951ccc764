"""Finds the frames that a game showed while a capture was sampled."""
