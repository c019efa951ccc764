"""The identity gate, and the headers that it reads."""
