#!/usr/bin/python3
"""The shop's application server. It puts itself in the background once it listens."""

import logging
import os
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

CONFIG = Path("/etc/shop/shop.conf")
SETTINGS = {"port", "pool_size", "price_cache", "log_level", "db_host", "db_password"}
# Redis writes to its own log, as a database does when it refuses a statement.
RESERVE = """
if redis.call('get', 'stock:' .. ARGV[1]) ~= '0' then return 'ok' end
redis.log(redis.LOG_WARNING, 'request ' .. ARGV[2] .. ': item ' .. ARGV[1] .. ' has no stock left')
return 'refused'
"""


def read_settings() -> dict[str, str]:
    found = {}
    for number, line in enumerate(CONFIG.read_text().splitlines(), 1):
        name, value = (part.strip() for part in line.split("=", 1))
        if name not in SETTINGS:
            logging.error("%s line %d: unknown setting '%s'", CONFIG, number, name)
            sys.exit("shop did not start; see its log")
        found[name] = value
    return found


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        request = self.headers.get("X-Request-Id", "-")
        is_well = self.check_out(request) if self.path.startswith("/checkout/") else self.fill_cache()
        self.send_response(200 if is_well else 500)
        self.end_headers()
        self.wfile.write(f"{os.uname().nodename} cache={settings['price_cache']} log={settings['log_level']}\n".encode())

    def fill_cache(self) -> bool:
        try:
            if settings["price_cache"] == "on":
                Path("/var/cache/shop/prices").write_bytes(Path("/srv/shop/prices.csv").read_bytes())
        except OSError as error:
            logging.error("cannot write %s: %s", error.filename, error.strerror)
            return False
        return True

    def check_out(self, request: str) -> bool:
        logging.info("request %s: checkout begins", request)
        client = ["redis-cli", "-h", settings["db_host"], "--user", "shop"]
        item = self.path.rsplit("/", 1)[1]
        login = {"REDISCLI_AUTH": settings["db_password"]}
        answer = subprocess.check_output([*client, "eval", RESERVE, "0", item, request], env=login, text=True)
        if answer.strip() != "ok":
            logging.error("request %s: the database refused the reservation", request)
        return answer.strip() == "ok"

    def log_message(self, format: str, *args: object) -> None:
        """nginx keeps the access log."""


logging.basicConfig(filename="/var/log/shop/shop.log", format="%(asctime)s %(levelname)s %(message)s", level="INFO")
settings = read_settings()
server = HTTPServer(("", int(settings["port"])), Handler)
logging.info("started on port %s", settings["port"])
if child := os.fork():
    Path("/run/shop/pid").write_text(f"{child}\n")
    os._exit(0)
for stream in range(3):
    os.dup2(os.open(os.devnull, os.O_RDWR), stream)
server.serve_forever()
