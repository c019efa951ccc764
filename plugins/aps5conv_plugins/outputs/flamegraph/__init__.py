"""Flame graphs, each in one self-contained SVG. The page shares their colours, their labels and most of script/."""
