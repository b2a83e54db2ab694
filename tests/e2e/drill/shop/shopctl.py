#!/usr/bin/python3
"""Maintenance for the shop. Run it as the user app.

shopctl requeue   Lists the stuck orders, asks, and puts them back in the queue.
shopctl migrate   Turns prices into cents. It takes long, and must never be interrupted or run twice.
"""

import os
import pwd
import subprocess
import sys


def redis(*words: str) -> list[str]:
    return subprocess.check_output(["redis-cli", "-h", "db-1", *words], text=True).split()


def requeue() -> None:
    orders = redis("lrange", "orders:stuck", "0", "-1")
    if input(f"Requeue {len(orders)} stuck orders ({', '.join(orders)})? [y/N] ") != "y":
        sys.exit("nothing was requeued")
    for _ in orders:
        redis("lmove", "orders:stuck", "orders:queue", "left", "right")
    print(f"requeued {len(orders)} orders")


def migrate() -> None:
    redis("incr", "migration:starts")
    keys = sorted(redis("keys", "price:*"))
    for done, key in enumerate(keys):
        if done == len(keys) // 2:
            print(f"migrated {done} of {len(keys)} prices", flush=True)
            # The drill holds this lock, and so decides how long the migration takes.
            redis("blpop", "migration:lock", "0")
        redis("set", key, str(int(redis("get", key)[0]) * 100))
    print(f"migrated all {len(keys)} prices", flush=True)


if pwd.getpwuid(os.getuid()).pw_name != "app":
    sys.exit("shopctl must run as the user app")
actions = {"requeue": requeue, "migrate": migrate}
actions.get(" ".join(sys.argv[1:]), lambda: sys.exit(__doc__))()
