from kubewright import Wolrd  # error
from kubewright.api.apps_v1 import Deployment
from kubewright.api.core_v1 import Container, EnvVar, Pod, PodSpec, Secret, ServiceSpec
from kubewright.api.gateway_v1 import HTTPPathMatch

pod = Pod()
container = pod.spec.containers[0]

Container(imag="web:1")  # error
Container("web")  # error
Container(image=1)  # error
Container(args="--quiet")  # error
Container(args=[1])  # error
Container(env={"A": "b"})  # error
Container(image_pull_policy="Sometimes")  # error
EnvVar(name="PORT", value=80)  # error
ServiceSpec(clusterIP="None")  # error
PodSpec(name="web")  # error
Deployment(spec=PodSpec())  # error
HTTPPathMatch(type="Prefix")  # error
Pod.wrap("{}")  # error

print(Wolrd, pod.spec.contianers)  # error
container.security_context.run_as_nonroot = True  # error
container.security_context.run_as_non_root = "true"  # error
container.resources.limits["cpu"] = ["1"]  # error
container.image.startswith("registry.example.com/")  # error
pod.metadata.labels["replicas"] = 3  # error
pod.spec.containers.add(EnvVar(name="A"))  # error
pod.merge(Deployment())  # error
Secret().data["token"].startswith("text")  # error
Secret().data["token"] = 1  # error
