"""The data that flows from inputs to outputs: interned tables, and views computed from them."""
