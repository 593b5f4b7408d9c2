"""Servers on the loopback interface, which play bytes to the monitor."""

import re
import socket
import struct
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

LOOPBACK = "127.0.0.1"


@contextmanager
def web_server(respond, tls=None):
    """`respond(path)` gives a status or a body. Only playlists and `?whole` have a length."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = respond(self.path)
            self.send_response(body if isinstance(body, int) else 200)
            if self.path.endswith((".m3u8", "?whole")) and not isinstance(body, int):
                self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            with suppress(OSError):
                self.wfile.write(b"" if isinstance(body, int) else body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((LOOPBACK, 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"{LOOPBACK}:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def tcp_server(*sessions):
    """Each session is called with one connection. Later connections are closed at once."""
    waiting = list(sessions)

    def serve():
        with suppress(OSError):
            while True:
                with server.accept()[0] as connection:
                    if waiting:
                        waiting.pop(0)(connection)

    with socket.create_server((LOOPBACK, 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        yield f"{LOOPBACK}:{server.getsockname()[1]}"


def rtsp_session(transport_stream):
    """Just enough of RTSP to play a transport stream, interleaved on the same connection."""
    description = f"v=0\r\ns=talk\r\nc=IN IP4 {LOOPBACK}\r\nt=0 0\r\nm=video 0 RTP/AVP 33\r\n"

    def session(connection):
        request = ""
        while not request.startswith("PLAY"):
            request, status, more = connection.recv(4096).decode(), "200 OK", "\r\n"
            if request.startswith("DESCRIBE"):
                more = f"Content-Length: {len(description)}\r\n\r\n{description}"
            elif request.startswith("SETUP") and "/TCP" not in request:
                status = "461 Unsupported Transport"
            elif request.startswith("SETUP"):
                more = "Session: 1\r\nTransport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n\r\n"
            number = re.search(r"CSeq: (\d+)", request)[1]
            connection.sendall(f"RTSP/1.0 {status}\r\nCSeq: {number}\r\n{more}".encode())
        for number, start in enumerate(range(0, len(transport_stream), 7 * 188)):
            packet = struct.pack("!BBHII", 0x80, 33, number, 0, 1)
            packet += transport_stream[start : start + 7 * 188]
            connection.sendall(struct.pack("!cBH", b"$", 0, len(packet)) + packet)

    return session
