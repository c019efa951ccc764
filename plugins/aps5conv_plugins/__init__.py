"""The built-in plugins. They are found by entry point and import only `aps5conv.api`, like any other."""
