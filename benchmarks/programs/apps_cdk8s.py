import sys

import cdk8s
import cdk8s_plus_34 as plus

app = cdk8s.App(outdir=sys.argv[2])
chart = cdk8s.Chart(app, "bench", namespace="default")
for number in range(int(sys.argv[1])):
    name = f"app-{number}"
    settings = plus.ConfigMap(chart, f"{name}-settings", data={"LOG_LEVEL": "info"})
    container = plus.ContainerProps(
        name="server",
        image=f"registry.example.com/{name}:1.0",
        ports=[plus.ContainerPort(name="http", number=8080)],
        resources=plus.ContainerResources(
            cpu=plus.CpuResources(request=plus.Cpu.millis(100), limit=plus.Cpu.millis(500)),
            memory=plus.MemoryResources(request=cdk8s.Size.mebibytes(256), limit=cdk8s.Size.mebibytes(256)),
        ),
        env_variables={"LOG_LEVEL": plus.EnvValue.from_config_map(settings, "LOG_LEVEL")},
    )
    deployment = plus.Deployment(chart, name, replicas=2, containers=[container])
    deployment.expose_via_service(ports=[plus.ServicePort(name="http", port=80, target_port=8080)])
app.synth()
