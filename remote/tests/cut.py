"""cut.py FILE: copies standard input to output, and ends after as many bytes as FILE says.

It removes the file, so that the next link holds.
"""

import os
import sys
from pathlib import Path

order = Path(sys.argv[1])
left = int(order.read_text()) if order.exists() else sys.maxsize
order.unlink(missing_ok=True)
while left > 0 and (data := os.read(0, min(left, 1 << 16))):
    left -= len(data)
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()
