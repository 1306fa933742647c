"""What Arrow and Parquet share: record batches to Tables, and a Frame to record batches."""
