"""Tables as people save them: the steps from bytes, or a sheet's cells, to a Table."""
