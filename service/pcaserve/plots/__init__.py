"""Pictures of a model, and its report.

Each kind of plot is described once, as a `Figure`. `canvas` draws that as an image, and the page
draws it in the browser. `subject`, `carried` and `findings` are quick to import; the rest
waits for its first use.
"""
