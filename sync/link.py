"""One MQTT connection, driven from the caller's own loop.

There is no network thread that could die unnoticed, and each connection has a new paho client, so
nothing is queued or repeated behind the protocol's back.
"""

import secrets
import select
import socket
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from paho.mqtt import client as mqtt
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode, MQTTProtocolVersion

from haulcam.errors import HaulcamError
from sync.broker import Broker

SILENCE_S = 30.0
MOST_PER_POLL = 100
CONNECTING = 0  # no message has this id
CERTIFICATE_NOT_YET_VALID = 9
# What the operator bills beyond the payload, on the high side: headers and acknowledgements.
MESSAGE_BYTES, SHARE_OF_PAYLOAD, TCP_BYTES, TLS_BYTES = 250, 1.1, 1000, 6000


class LinkError(HaulcamError):
    """The broker cannot be reached, or no longer answers."""


class UnreachableError(LinkError):
    """No connection was made, so the attempt cost nothing."""


class RefusedError(LinkError):
    """One side did not accept the other."""


class Message(NamedTuple):
    topic: str
    payload: bytes
    retained: bool = False


def billed_bytes(payload: bytes) -> int:
    return MESSAGE_BYTES + round(len(payload) * SHARE_OF_PAYLOAD)


def payload_room(room_bytes: int) -> int:
    """The largest payload that, with its answer, is billed at no more than this."""
    return int((room_bytes - 3 * MESSAGE_BYTES) / SHARE_OF_PAYLOAD)


class Link:
    def __init__(
        self, broker: Broker, topics: list[str], keepalive_s: int, will: Message | None = None
    ) -> None:
        self.broker = broker
        self.billed_bytes = 0
        """An estimate of the traffic since the caller last set this to zero."""
        self.silence_s = SILENCE_S
        """How long the broker may take to answer."""
        self.unconfirmed: set[int] = set()
        """The ids of the QoS 1 messages that the broker has not confirmed."""
        self._topics = topics
        self._keepalive_s = keepalive_s
        self._will = will
        # Nobody can guess it, so nobody can take over the connection but its own successor.
        self._client_id = "hc" + secrets.token_hex(10)
        self._version = MQTTProtocolVersion.MQTTv311
        self._client: mqtt.Client | None = None
        self._inbox: list[Message] = []
        self._accepted, self._refusal = False, ""
        self._heard_at = self._pinged_at = 0.0

    @property
    def is_open(self) -> bool:
        return self._client is not None

    def open(self) -> None:
        """Connect and subscribe."""
        with self._closing_on_failure():
            try:
                self._connect(check_dates=True)
            except ssl.SSLCertVerificationError as error:
                if error.verify_code != CERTIFICATE_NOT_YET_VALID:
                    raise
                # Its signer had the later time, so our clock is slow. All else is still checked.
                self._connect(check_dates=False)
            # Nothing is sent before the broker's answer: a refusal would be lost in the reset.
            self.unconfirmed = {CONNECTING}
            while self.unconfirmed:
                self._turn(1.0)

    def close(self) -> None:
        """Drop the connection, so that the broker publishes the last will."""
        if self._client and (connection := self._client.socket()):
            with suppress(OSError):
                connection.close()
        self._client = None
        self.unconfirmed = set()
        self._inbox = []

    def leave(self) -> None:
        """Disconnect in good order, saying what the last will would have said."""
        if client := self._client:
            with suppress(OSError):
                if self._will:
                    client.publish(self._will.topic, self._will.payload, 0, self._will.retained)
                client.disconnect()
        self.close()

    def publish(self, message: Message, qos: int = 0) -> int:
        """Send, and return the message's id."""
        with self._closing_on_failure():
            assert self._client
            sent = self._client.publish(message.topic, message.payload, qos, message.retained)
            self.billed_bytes += billed_bytes(message.payload)
            self._check(sent.rc)
        if qos:
            if not self.unconfirmed:
                self._heard_at = time.monotonic()
            self.unconfirmed.add(sent.mid)
        return sent.mid

    def poll(self, timeout_s: float) -> list[Message]:
        """Wait for the broker to send something, then return the messages that have come."""
        with self._closing_on_failure():
            self._turn(0 if self._inbox else timeout_s)
            for _ in range(MOST_PER_POLL):
                if not self._readable(0):
                    break
                self._turn(0)
        messages, self._inbox = self._inbox, []
        return messages

    def _connect(self, check_dates: bool) -> None:
        self._accepted, self._refusal = False, ""
        self._client = client = mqtt.Client(
            CallbackAPIVersion.VERSION2,
            self._client_id,
            protocol=self._version,
            reconnect_on_failure=False,
        )
        client.connect_timeout = self.silence_s
        client.on_connect, client.on_subscribe = self._on_connect, self._on_subscribe
        client.on_publish, client.on_message = self._on_publish, self._on_message
        client.on_socket_open = _send_at_once
        if self.broker.username is not None:
            client.username_pw_set(self.broker.username, self.broker.password)
        if self._will:
            client.will_set(self._will.topic, self._will.payload, 1, self._will.retained)
        if self.broker.tls:
            client.tls_set_context(self.broker.tls_context(check_dates))
        try:
            client.connect(self.broker.host, self.broker.port, self._keepalive_s)
        except ssl.SSLError:
            self.billed_bytes += TLS_BYTES
            raise
        except OSError as error:
            raise UnreachableError(f"{self.broker}: {error.strerror or error}") from error
        self.billed_bytes += TLS_BYTES if self.broker.tls else TCP_BYTES
        self._heard_at = self._pinged_at = time.monotonic()

    def _turn(self, timeout_s: float) -> None:
        client = self._client
        assert client
        if self._readable(timeout_s):
            self._heard_at = time.monotonic()
            self._check(client.loop_read())
        if client.want_write():
            self._check(client.loop_write())
        self._check(client.loop_misc())
        if time.monotonic() - self._pinged_at > self._keepalive_s:
            self._pinged_at = time.monotonic()
            self.billed_bytes += MESSAGE_BYTES
        if self.unconfirmed and time.monotonic() - self._heard_at > self.silence_s:
            raise LinkError(f"{self.broker}: no answer")

    def _readable(self, timeout_s: float) -> bool:
        if not self._client or not (connection := self._client.socket()):
            raise self._loss()
        if isinstance(connection, ssl.SSLSocket) and connection.pending():
            return True
        writing = [connection] if self._client.want_write() else []
        return bool(select.select([connection], writing, [], timeout_s)[0])

    def _check(self, code: MQTTErrorCode) -> None:
        if self._refusal:
            raise RefusedError(f"{self.broker} refused: {self._refusal}")
        if code == MQTTErrorCode.MQTT_ERR_SUCCESS:
            return
        if code == MQTTErrorCode.MQTT_ERR_PROTOCOL:
            # Some brokers speak only one version. The next connection tries the other.
            versions = {MQTTProtocolVersion.MQTTv311, MQTTProtocolVersion.MQTTv5}
            (self._version,) = versions - {self._version}
            raise LinkError(f"{self.broker} does not speak this version of MQTT")
        raise self._loss()

    def _loss(self) -> LinkError:
        if self.broker.tls and not self._accepted:
            # Under TLS 1.3 a client learns that its certificate was refused only like this.
            return RefusedError(f"{self.broker} hung up: is this enrolment missing or revoked?")
        return LinkError(f"{self.broker}: the connection was lost")

    @contextmanager
    def _closing_on_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.close()
            if isinstance(error, ssl.SSLCertVerificationError):
                raise RefusedError(
                    f"{self.broker} is not trusted: {error.verify_message}"
                ) from error
            if isinstance(error, OSError):
                raise LinkError(f"{self.broker}: {error.strerror or error}") from error
            raise

    def _on_connect(self, client: Any, data: Any, flags: Any, reason: Any, properties: Any) -> None:
        if not reason.is_failure:
            self._accepted = True
            self.unconfirmed = {client.subscribe([(name, 0) for name in self._topics])[1]}
        elif reason != "Unsupported protocol version":
            self._refusal = str(reason).lower()

    def _on_subscribe(
        self, client: Any, data: Any, mid: int, reasons: Any, properties: Any
    ) -> None:
        self.unconfirmed.discard(mid)
        if any(reason.is_failure for reason in reasons):
            self._refusal = "the subscription is not allowed"

    def _on_publish(self, client: Any, data: Any, mid: int, reason: Any, properties: Any) -> None:
        self.unconfirmed.discard(mid)

    def _on_message(self, client: Any, data: Any, message: mqtt.MQTTMessage) -> None:
        payload = bytes(message.payload)
        self.billed_bytes += billed_bytes(payload)
        # amqtt greets a new client with what it has retained for other clients' subscriptions.
        if not message.retain or any(
            mqtt.topic_matches_sub(t, message.topic) for t in self._topics
        ):
            self._inbox.append(Message(message.topic, payload, message.retain))


def _send_at_once(client: Any, data: Any, connection: Any) -> None:
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
