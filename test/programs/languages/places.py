"""places.py PLACE...: each rank hangs in the function of that name. It needs no package, so any Python runs it."""
import ctypes
import os
import queue
import shutil
import sys
import threading

pmix = ctypes.CDLL("libpmix.so.2", ctypes.RTLD_GLOBAL)


def fence():
    pmix.PMIx_Fence(None, ctypes.c_size_t(0), None, ctypes.c_size_t(0))  # waits


def asleep(*ignored):
    queue.Queue().get()  # sleeps


def in_compiled_code():
    ctypes.CDLL("./wait_in_library").wait_in_library()


def in_a_second_thread():
    def work():
        fence()  # of the second thread

    for target in asleep, work, asleep:
        threading.Thread(target=target).start()


class Mesh:
    def __init__(self, is_last):
        if is_last:
            asleep()  # in a constructor


def in_hot_code():
    """Python has specialised its instructions by then, and a thread may have its own copy of them."""
    def meshes():
        for index in range(5000):
            yield Mesh(index == 4999)

    list(meshes())


def far_down():
    source = "def größe(π):\n" + "    π += 1\n" * 300 + "\n" * 40000 + "    asleep()\ngröße(0)"
    exec(compile(source, "网格🙂.py", "exec"), dict(globals()))


class Output:
    def __enter__(self):
        return self

    def __exit__(self, *exception):
        fence()  # on the way out


def leaving_a_block():
    with Output():
        raise KeyError("temperature")


def in_a_handler_of_a_library():
    shutil.rmtree("no such folder", onerror=asleep)


def in_both_handlers():
    try:
        return 1 / 0
    except ZeroDivisionError:
        in_a_handler_of_a_library()


def after_the_last_item():
    try:
        next(iter([]))
    except StopIteration:
        asleep()


def after_an_uncaught_exception():
    threading.Thread(target=queue.Queue().get).start()
    raise ValueError("bad input")


assert pmix.PMIx_Init(ctypes.create_string_buffer(512), None, ctypes.c_size_t(0)) == 0
globals()[sys.argv[1 + int(os.environ["PMIX_RANK"])]]()
