"""Flame graphs, each in one self-contained SVG."""
