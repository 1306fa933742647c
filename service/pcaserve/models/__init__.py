"""A model is columns, steps and a method. Routes, jobs and Python callers all use this one."""
