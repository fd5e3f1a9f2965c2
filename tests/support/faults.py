"""A loopback proxy in front of a test's own API server, whose connections can be cut or frozen."""

import asyncio
import contextlib
import json


class Proxy:
    def __init__(self, cluster, kubeconfig):
        self.kubeconfig = kubeconfig
        self.refusing = False
        self._cluster = cluster
        self._connections = {}

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        config = json.loads(self._cluster.kubeconfig.read_text())
        config["clusters"][0]["cluster"]["server"] = (
            f"https://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        )
        self.kubeconfig.write_text(json.dumps(config))
        return self

    async def __aexit__(self, *exception):
        self._server.close()
        tasks = list(self._connections)
        self.cut()
        await asyncio.gather(*tasks, return_exceptions=True)

    def cut(self):
        """Reset every open connection."""
        for connection in self._connections.values():
            connection.cut.set()

    def freeze(self, *, requests=True):
        """Leave every open connection silent. With `requests=False`, only the answers are held up."""
        for connection in self._connections.values():
            connection.answers.clear()
            if requests:
                connection.requests.clear()

    def thaw(self):
        """Deliver, late, all that was held up."""
        for connection in self._connections.values():
            connection.answers.set()
            connection.requests.set()

    async def _serve(self, reader, writer):
        task = asyncio.current_task()
        self._connections[task] = connection = _Connection()
        writers, pumps = [writer], []
        try:
            with contextlib.suppress(OSError):
                if not self.refusing:
                    from_server, to_server = await asyncio.open_connection("127.0.0.1", self._cluster.port)
                    writers.append(to_server)
                    flows = (
                        _pump(reader, to_server, connection.requests),
                        _pump(from_server, writer, connection.answers),
                    )
                    pumps = [asyncio.create_task(each) for each in (*flows, connection.cut.wait())]
                    await asyncio.wait(pumps, return_when=asyncio.FIRST_COMPLETED)
        finally:
            del self._connections[task]
            for pump in pumps:
                pump.cancel()
            for each in writers:
                each.transport.abort()


class _Connection:
    def __init__(self):
        self.cut, self.requests, self.answers = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self.requests.set()
        self.answers.set()


async def _pump(reader, writer, flowing):
    with contextlib.suppress(OSError):
        while data := await reader.read(65536):
            await flowing.wait()
            writer.write(data)
            await writer.drain()
    await flowing.wait()
