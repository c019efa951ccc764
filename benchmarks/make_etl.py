"""Write a large ETW trace with the mix of events that WPR's CPU profile has.

    python benchmarks/make_etl.py trace.etl SECONDS [--compressed]

Four processors run a game and four are idle. Each second has 4,000 samples, a fifth of them in the kernel, and 4,000
context switches with their stacks. There are 20,000 distinct user stacks.
"""

import argparse
import random
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from tests.support.etl import MS, Etl

PID, GAME, SIZE, BUSY_PROCESSORS = 40, 0x1_4000_0000, 1 << 20, 4


def add_second(etl, second, user_stacks, kernel_stacks, chance):
    for cpu in range(2 * BUSY_PROCESSORS):
        etl.cpu, tid = cpu, 100 + 4 * cpu
        for time in range(second * 1000 * MS + 100 + cpu, (second + 1) * 1000 * MS, MS):
            if cpu >= BUSY_PROCESSORS:
                etl.sample(time, 0, etl.kernel)
                continue
            user = chance.choice(user_stacks)
            if chance.random() < 0.2:
                etl.walked(time, PID, tid, kernel_stacks[user[0] % len(kernel_stacks)])
                etl.stack(time, PID, tid, user, logged=time + 50)
            else:
                etl.walked(time, PID, tid, user)
            etl.context_switch(time + 500, tid)
            etl.stack(time + 500, PID, tid, chance.choice(kernel_stacks))
            etl.stack(time + 500, PID, tid, chance.choice(user_stacks), logged=time + 550)


def write(path, seconds, compressed=False):
    chance, etl = random.Random(1), Etl()
    in_game = [GAME + chance.randrange(SIZE) for _ in range(5000)]
    user_stacks = [chance.choices(in_game, k=chance.randint(5, 40)) for _ in range(20_000)]
    kernel_stacks = [[etl.kernel + chance.randrange(SIZE) for _ in range(8)] for _ in range(200)]
    etl.interval(MS)
    etl.process(PID, "game.exe")
    etl.image(PID, GAME, SIZE, "\\game\\game.exe", 1)
    etl.image(0, etl.kernel, SIZE, "\\SystemRoot\\system32\\ntoskrnl.exe", 2)
    for cpu in range(BUSY_PROCESSORS):
        etl.thread(PID, 100 + 4 * cpu, f"worker {cpu}")
    with open(path, "wb") as file:
        file.write(etl.header(buffers=0))
        for second in range(seconds):
            add_second(etl, second, user_stacks, kernel_stacks, chance)
            file.writelines(etl.buffers(1 << 16, compressed))
            etl.events.clear()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path")
    parser.add_argument("seconds", type=int)
    parser.add_argument("--compressed", action="store_true")
    write(**vars(parser.parse_args()))
