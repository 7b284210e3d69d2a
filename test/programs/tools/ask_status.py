"""Asks a status socket without the command, which would first ask Slurm whether it may.

The arguments are the socket, and the seconds to wait for the answer.
"""
import os
import socket
import struct
import sys


def number(value):
    return bytes([value]) if value < 0x80 else bytes([value & 0x7f | 0x80]) + number(value >> 7)


def text(value):
    return number(len(value)) + value


with socket.create_server(("127.0.0.1", 0)) as listener:
    question = text(b"127.0.0.1") + number(listener.getsockname()[1]) + text(b"token")
    with socket.socket(socket.AF_UNIX) as monitor:
        monitor.connect(sys.argv[1])
        monitor.sendall(struct.pack("!II", os.getuid(), len(question)) + question)
    listener.settimeout(float(sys.argv[2]))
    try:
        print(listener.accept()[0].makefile("rb").read())
    except TimeoutError:
        print("no answer")
