"""Pictures of a model, and its report. Only `subject` is quick to import."""
