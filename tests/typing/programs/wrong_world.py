from right_world import backend, frontend, gateway, server, service, settings, web

from kubewright import make

make.key(service, "LOG_LEVEL")  # error
make.key("settings", "LOG_LEVEL")  # error
make.port(settings, "http")  # error
make.service("frontend", settings, ports={"http": 80})  # error
make.container("server", image="web:1", mounts={"/etc/app": service})  # error
make.deployment("frontend", containers=[frontend])  # error
make.deployment("frontend", containers=[server], replicas="2")  # error
make.http_route("frontend", gateway=service, backend=backend)  # error
make.http_route("frontend", gateway=gateway, backend=settings)  # error
web.add(server)  # error
