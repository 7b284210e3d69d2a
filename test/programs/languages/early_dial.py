"""Task 1 is refused until task 0 listens, and gets through. Then both fail."""
import os
import socket
import sys
import time
from pathlib import Path

ADDRESS, REFUSED = ("n1", 23456), Path("refused")

if os.environ["SLURM_PROCID"] == "0":
    while not REFUSED.exists():
        time.sleep(0.1)
    server = socket.create_server(ADDRESS)
    peer = server.accept()[0]
else:
    while (peer := socket.socket()).connect_ex(ADDRESS) != 0:
        REFUSED.touch()
        time.sleep(0.2)
time.sleep(2)
sys.exit(1)
