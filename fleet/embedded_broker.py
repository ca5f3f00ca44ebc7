"""A broker inside this process, on loopback only, for trying haulcam with nothing to install."""

import asyncio
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from amqtt import broker as amqtt
from amqtt.errors import BrokerError

from haulcam.errors import HaulcamError
from sync.broker import Broker

HOST = "127.0.0.1"


@contextmanager
def embedded_broker(port: int) -> Iterator[Broker]:
    # It logs every dropped connection as an error, and dropped connections are routine here.
    for name in ("amqtt", "transitions"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    loop = asyncio.new_event_loop()
    loop.set_exception_handler(lambda loop, context: None)
    config = {
        "listeners": {"default": {"type": "tcp", "bind": f"{HOST}:{port}"}},
        "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
    }

    async def start() -> amqtt.Broker:
        server = amqtt.Broker(config)
        await server.start()
        return server

    try:
        server = loop.run_until_complete(start())
    except BrokerError as error:
        loop.close()
        raise HaulcamError(
            f"cannot start a broker on port {port}: use the one that is there with "
            f"--broker mqtt://{HOST}:{port}, or choose another with --broker-port"
        ) from error
    thread = threading.Thread(target=loop.run_forever, name="broker", daemon=True)
    thread.start()
    try:
        yield Broker(HOST, port)
    finally:
        with suppress(TimeoutError):
            asyncio.run_coroutine_threadsafe(server.shutdown(), loop).result(timeout=3)
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
