"""A model: the engine's result, tied to the table and the options that it came from."""
