"""Decides where each output goes, and gets it there whole."""
