"""The process that loads a user's file, and then starts its runners and reference processes.

It sends one line: what the file holds, or {"error": text}. A request is then one byte with a socket, and for a runner
also the file of its shared area. A runner first sends its process id, once it has become the program's child.
"""

import ctypes
import os
import signal
import socket
import sys
import time
import warnings
from pathlib import Path
from typing import NoReturn

from .contents import Contents
from .messages import Channel, failure_to_load

_PR_SET_PDEATHSIG = 1


def _die_with_parent() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _serve(contents: Contents, support_library: str, descriptors: list[int]) -> NoReturn:
    channel = Channel(descriptors[0])
    try:
        if len(descriptors) == 1:
            from .reference import serve_references

            serve_references(contents, channel)
        else:
            from .runner import Runner

            Runner(contents, support_library, descriptors[1]).serve(channel)
    except ConnectionError:
        pass  # The program has moved on.
    except BaseException as error:
        sys.excepthook(type(error), error, error.__traceback__)
        os._exit(1)
    os._exit(0)


def _become_the_programs_child(channel: int, program: int) -> None:
    """The program must be the parent, to learn how a runner ended. It adopts a process whose own parent has gone."""
    middle = os.getpid()
    if os.fork() != 0:
        os._exit(0)
    while os.getppid() == middle:
        time.sleep(0.0002)
    _die_with_parent()
    if os.getppid() != program:
        os._exit(1)
    os.write(channel, f"{os.getpid()}\n".encode())


def _launch(contents: Contents, requests: socket.socket, arguments: list[str]) -> None:
    program = os.getppid()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    # Threads do not survive a fork, and CUDA and OpenMP have them once they are in use. Each process then loads anew.
    has_threads = len(os.listdir("/proc/self/task")) > 1
    while descriptors := socket.recv_fds(requests, 1, 2)[1]:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Of forking with threads.
            is_child = os.fork() == 0
        if not is_child:
            for descriptor in descriptors:
                os.close(descriptor)
            continue
        requests.close()
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        _die_with_parent() if len(descriptors) == 1 else _become_the_programs_child(descriptors[0], program)
        if not has_threads:
            _serve(contents, arguments[-1], descriptors)
        start = str(Path(__file__).parents[1] / "_start.py")
        passed = ",".join(map(str, descriptors))
        os.execv(sys.executable, [sys.executable, start, "_serve.launcher", "serve:" + passed, *arguments[1:]])


def main(arguments: list[str]) -> NoReturn:
    """The arguments are the socket, the file, the number of threads and python_support.so."""
    descriptors, file, threads, support_library = arguments
    os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), threads))
    path = Path(os.path.abspath(file))
    sys.argv = [file]
    if descriptors.startswith("serve:"):
        _serve(Contents(path), support_library, [int(text) for text in descriptors.removeprefix("serve:").split(",")])
    channel = Channel(int(descriptors))
    try:
        contents = Contents(path)
        description = contents.describe()
    except BaseException as error:
        channel.send({"error": failure_to_load(error, path)})
        os._exit(0)
    for warning in contents.shadowed():
        print("opsweep: warning:", warning, file=sys.stderr)
    channel.send(description)
    channel.reader.close()
    _launch(contents, channel.socket, [descriptors, str(path), threads, support_library])
    os._exit(0)
