from kubewright import World, make


def world(apps: int) -> World:
    made = World("bench")
    file = made.file("apps.yaml", namespace="default")
    for number in range(apps):
        name = f"app-{number}"
        settings = file.add(make.config_map(name, {"LOG_LEVEL": "info"}))
        container = make.container(
            "server",
            image=f"registry.example.com/{name}:1.0",
            ports={"http": 8080},
            cpu="100m->500m",
            memory="=256Mi",
            env={"LOG_LEVEL": make.key(settings, "LOG_LEVEL")},
        )
        deployment = file.add(make.deployment(name, replicas=2, containers=[container]))
        file.add(make.service(name, deployment, ports={"http": 80}))
    return made
