"""Loads a test's daemon as one user can, and prints how it was answered.

load.py KIND ADDRESS COUNT [METHOD [REQUEST]]

ADDRESS is a socket's path, or a port on loopback. REQUEST is in hex. After one line of JSON, the
load goes on until the standard input ends.
"""

import collections
import contextlib
import json
import os
import resource
import socket
import sys
import threading

import grpc

kind, address, count, *call = sys.argv[1:]
count = int(count)
held = []


def connect():
    link = socket.socket(socket.AF_INET if address.isdigit() else socket.AF_UNIX)
    link.setblocking(False)
    link.connect_ex(("127.0.0.1", int(address)) if address.isdigit() else address)
    return link


def method():
    """On a new connection."""
    target = f"127.0.0.1:{address}" if address.isdigit() else f"unix:{address}"
    options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
    options.append(("grpc.http2.bdp_probe", 0))  # Or else an answer that is not read still arrives.
    held.append(grpc.insecure_channel(target, options))
    return held[-1].unary_stream(f"/preheat.v1.NodeService/{call[0]}")


def request():
    return bytes.fromhex("".join(call[1:]))


def outcome(responses):
    with contextlib.suppress(grpc.RpcError):
        list(responses)
    return f"{responses.code().name} {responses.details() or ''}".strip()


def in_background(step):
    def repeat():
        while True:
            step()

    threading.Thread(target=repeat, daemon=True).start()


def silent():
    held.extend(connect() for _ in range(count))
    return []


def reconnect():
    for _ in range(count):
        in_background(lambda: connect().close())
    return []


def scrape():
    def once():
        with contextlib.suppress(OSError), connect() as link:
            link.setblocking(True)
            link.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
            link.recv(1)

    for _ in range(count):
        in_background(once)
    return []


def calls():
    stub = method()
    return [outcome(stub(request())) for _ in range(count)]


def until_refused():
    stub = method()
    outcomes = [outcome(stub(request()))]
    while outcomes[-1] == outcomes[0] and len(outcomes) < count:
        outcomes.append(outcome(stub(request())))
    return outcomes


def flood():
    def keep_calling(stub):
        in_background(lambda: outcome(stub(request())))

    for _ in range(count):
        keep_calling(method())
    return []


def at_once():
    """Tells of the first call to end."""
    ended = threading.Event()
    pending = [method()(request()) for _ in range(count)]
    held.extend(pending)
    for each in pending:
        if not each.add_callback(ended.set):
            ended.set()
    ended.wait()
    return [outcome(next(each for each in pending if each.done()))]


def many_users():
    """Run as root. Each user keeps a channel, and asks twice for their own jobs and the next's."""

    def jobs_of(uid):
        return bytes([2 << 3, uid & 127 | 128, uid >> 7 & 127 | 128, uid >> 14])

    stubs = {uid: method() for uid in range(70000, 70000 + count)}
    outcomes = []
    for uid in [*stubs, *reversed(stubs)]:
        os.seteuid(uid)  # The kernel notes it when the channel connects, or connects again.
        for whose, owner in ("own", uid), ("next", uid + 1):
            outcomes.append(f"{whose} {outcome(stubs[uid](jobs_of(owner), timeout=60))}")
        os.seteuid(0)
    return outcomes


def large():
    return [outcome(method()(bytes(count)))]


def compressed():
    return [outcome(method()(bytes(count), compression=grpc.Compression.Gzip))]


max_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
resource.setrlimit(resource.RLIMIT_NOFILE, (max_files, max_files))
loads = [silent, reconnect, scrape, calls, until_refused, flood, at_once, large, compressed]
loads += [many_users]
outcomes = {load.__name__: load for load in loads}[kind]()
print(json.dumps(collections.Counter(outcomes)), flush=True)
sys.stdin.read()
