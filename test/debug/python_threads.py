"""A Python program whose other threads wait: `python_threads.py LIBRARY SCENE`."""

import ctypes
import os
import signal
import subprocess
import sys
import threading

# These are the values of the standard ABI.
WORLD, BYTE, THREAD_MULTIPLE = ctypes.c_void_p(0x101), ctypes.c_void_p(0x247), 4096

mpi = ctypes.CDLL(sys.argv[1])
rank, provided = ctypes.c_int(), ctypes.c_int()
mpi.MPI_Init_thread(None, None, THREAD_MULTIPLE, ctypes.byref(provided))
assert provided.value == THREAD_MULTIPLE
mpi.MPI_Comm_rank(WORLD, ctypes.byref(rank))


def send() -> None:
    mpi.MPI_Send(None, 0, BYTE, 1 - rank.value, 0, WORLD)


def receive() -> None:
    mpi.MPI_Recv(None, 0, BYTE, 1 - rank.value, 0, WORLD, None)


threading.Thread(target=threading.Event().wait, daemon=True).start()
if rank.value == 1:
    receive()
    send()
elif sys.argv[2] == "deadlock":
    receive()
elif sys.argv[2] == "timer":
    threading.Timer(3, send).start()
    receive()
elif sys.argv[2] == "signal":
    # Only the main thread runs a handler, and here it is not the one that waits in MPI.
    signalled = threading.Event()
    signal.signal(signal.SIGUSR1, lambda *_: signalled.set())
    receiver = threading.Thread(target=receive)
    receiver.start()
    with subprocess.Popen(["sh", "-c", f"sleep 3; kill -USR1 {os.getpid()}"]):
        signalled.wait()
    send()
    receiver.join()
mpi.MPI_Finalize()
