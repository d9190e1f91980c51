"""A web table on loopback for a test, and a plain client for it."""

import contextlib
import http.client
import json
import threading

from gfbf_env.ui.seating import read_once
from gfbf_env.ui.web.lobby import Lobby
from gfbf_env.ui.web.server import listen, make_server


def lobby(bot="random", seed=0, hint="heuristic", record=None, **options):
    *opponents, adviser = read_once([*[bot] * (options.get("num_players", 4) - 1), hint])
    return Lobby(options, opponents, adviser, 0, seed, record)


def any_answer(view, rng):
    """What a careless person might type on their turn."""
    hand = view["hands"][view["viewer"]]
    if view["phase"] in ("building", "keeping"):
        most = min(3, len(hand)) if view["phase"] == "building" else 1
        return "".join(rng.sample(hand, rng.randint(1, most)))
    return "flip" if view["must_flip"] or rng.random() < 0.8 else "pass"


@contextlib.contextmanager
def serving(table, port=0):
    with listen("127.0.0.1", port) as listener:
        server = make_server(table, "127.0.0.1")
        thread = threading.Thread(target=server.run, args=([listener],))
        client = Client(listener.getsockname()[1])
        thread.start()
        try:
            yield client
        finally:
            server.should_exit = True
            thread.join()


class Client:
    def __init__(self, port):
        self.port, self.url = port, f"http://127.0.0.1:{port}/"

    def send(self, method, path, body=None, **headers):
        """The status and the body. Whatever the headers say, it connects to the test's server."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        with contextlib.closing(connection):
            connection.request(method, path, body, {"Content-Type": "application/json"} | headers)
            response = connection.getresponse()
            return response.status, response.read()

    def ask(self, name, **request):
        status, body = self.send("POST", f"/api/{name}", json.dumps(request))
        return status, json.loads(body)

    def call(self, name, **request):
        status, data = self.ask(name, **request)
        assert status == 200, data
        return data
