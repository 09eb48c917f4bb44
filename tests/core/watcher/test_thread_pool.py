import threading
import time

from headway.core.watcher.thread_pool import ThreadPool
from support import wait_until


def test_a_thread_that_was_held_up_leaves_the_rest_to_the_one_that_took_over():
    pool, released, takers = ThreadPool(), threading.Event(), []

    def quick():
        released.set()
        takers.append(threading.get_ident())
        time.sleep(0.001)

    pool.submit([released.wait, *[quick] * 200])
    wait_until(lambda: pool.wait(0.01) or len(takers) == 200)
    assert sum(map(int.__ne__, takers, takers[1:])) < 20
