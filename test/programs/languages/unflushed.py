"""Prints 2,000 lines, of which the last stay in Python's two buffers, and then hangs in MPI."""
import ctypes
import sys

mpi = ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
mpi.MPI_Init(None, None)
for line in range(2000):
    print("line", line, "é" if line % 7 == 0 else "e")
WORLD, BYTE, ANY = 0x44000000, 0x4C00010D, -2
mpi.MPI_Recv(ctypes.create_string_buffer(1), 1, BYTE, ANY, 0, WORLD, ctypes.c_void_p(1))
