"""What runs in the process that opens workbooks. Nothing here may import numpy."""
