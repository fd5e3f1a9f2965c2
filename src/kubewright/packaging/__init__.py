"""From a Module to a deployment, and its life in a cluster.

What is packed: sources, dependencies, archive, image, and delivery (with boot, its half in the Pod).
What is written: values -> assembly (workloads, tls, guard, record, names) -> chart (template), zarf, output.
In a cluster: deploy (enforcement), undeploy, status and monitor, over health and inventory.
"""
