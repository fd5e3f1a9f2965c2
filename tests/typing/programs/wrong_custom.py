from right_custom import WebApp, WebAppSpec, app

from kubewright import CustomResource, Field

WebApp(name="shop")  # error
WebAppSpec(replicas=2)  # error
WebAppSpec(image="shop:1", replicas="2")  # error
Field(minimum="0")  # error
app.status.uri = "https://example.com"  # error
app.spec.hosts.append(80)  # error


class Misspelt(CustomResource, group="example.com", version="v1", shortnames=["m"]): ...  # error
