"""Pods that meet the restricted level, and random departures from them in every field that it reads."""

import copy

SYSCTLS = [
    *(
        f"net.ipv4.tcp_{name}"
        for name in ("rmem", "wmem", "syncookies", "fin_timeout", "notsent_lowat", "sack")
    ),
    *(f"net.ipv4.tcp_keepalive_{name}" for name in ("time", "intvl", "probes")),
    *(
        f"net.ipv4.ip_{name}"
        for name in ("local_port_range", "local_reserved_ports", "unprivileged_port_start")
    ),
    *("net.ipv4.ping_group_range", "net.ipv4.tcp_slow_start_after_idle", "net.core.somaxconn"),
    *("kernel.shm_rmid_forced", "kernel/shm_rmid_forced", "kernel.msgmax"),
]
CAPABILITIES = (
    "AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE SETFCAP SETGID SETPCAP SETUID "
    "SYS_CHROOT NET_RAW SYS_ADMIN CAP_SYS_ADMIN CAP_CHOWN chown ALL"
)
PROFILES = [
    {"type": "RuntimeDefault"},
    {"type": "Unconfined"},
    {"type": "Localhost", "localhostProfile": "a"},
]
SELINUX = [
    *(
        {"type": f"{name}_t"}
        for name in ("container", "container_init", "container_kvm", "container_engine", "spc")
    ),
    *({"type": ""}, {"user": "u"}, {"role": "r"}, {"level": "s0"}, {}),
]
VOLUMES = [
    *({}, {"emptyDir": {}}, {"emptyDir": None}, {"downwardAPI": {}}, {"projected": {}}),
    {"configMap": {"name": "a"}},
    {"secret": {"secretName": "a"}},
    {"csi": {"driver": "csi.example.com"}},
    {"persistentVolumeClaim": {"claimName": "a"}},
    {
        "ephemeral": {
            "volumeClaimTemplate": {
                "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
            }
        }
    },
    {"hostPath": {"path": "/"}},
    {"nfs": {"server": "nfs.example.com", "path": "/"}},
    {"flexVolume": {"driver": "example.com/a"}},
]
HANDLERS = [
    {action: {"port": 80, "host": host}} for action in ("httpGet", "tcpSocket") for host in ("", "192.0.2.1")
]
APP_ARMOR = "metadata annotations container.apparmor.security.beta.kubernetes.io/a"

SHARED = {
    "securityContext runAsNonRoot": [True, False, None],
    "securityContext runAsUser": [0, 1000],
    "securityContext seccompProfile": [*PROFILES, None],
    "securityContext appArmorProfile": PROFILES,
    "securityContext seLinuxOptions": SELINUX,
    "securityContext": [None, {}],
}
OF_CONTAINER = SHARED | {
    "securityContext privileged": [True, False],
    "securityContext allowPrivilegeEscalation": [True, None],
    "securityContext procMount": ["Default", "Unmasked"],
    "securityContext capabilities add": [[name] for name in CAPABILITIES.split()],
    "securityContext capabilities drop": [[], ["all"], ["CHOWN"], ["CHOWN", "ALL"], None],
    "ports": [[{"containerPort": 80, "hostPort": port}] for port in (0, 80)],
    **dict.fromkeys(("livenessProbe", "readinessProbe", "startupProbe"), HANDLERS),
    **dict.fromkeys(("lifecycle preStop", "lifecycle postStart"), HANDLERS),
}
OF_POD = {f"spec {path}": values for path, values in SHARED.items()} | {
    **dict.fromkeys(("spec hostNetwork", "spec hostPID", "spec hostIPC", "spec hostUsers"), (True, False)),
    "spec os name": ["linux"],
    "spec securityContext sysctls": [[{"name": name, "value": "1"}] for name in SYSCTLS],
    "spec volumes": [[{"name": "v"} | source] for source in VOLUMES],
    APP_ARMOR: ["", "runtime/default", "localhost/a", "unconfined"],
    "metadata annotations seccomp.security.alpha.kubernetes.io/pod": ["unconfined", "runtime/default"],
}
OF_WINDOWS_POD = {
    "spec securityContext runAsNonRoot": [True, False, None],
    "spec securityContext windowsOptions hostProcess": [True, False],
    "spec hostNetwork": [True],
}


def compliant(bare=False):
    own = {"securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}}
    shared = {"securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}}
    first, second = ({"name": name, "image": "a:1"} | ({} if bare else copy.deepcopy(own)) for name in "ab")
    spec = {"containers": [first], "initContainers": [second | {"restartPolicy": "Always"}]}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "a"},
        "spec": spec | ({} if bare else shared),
    }


def random_pod(chance, bare=False):
    windows = chance.random() < 0.08
    pod = compliant(bare or windows)
    spec = pod["spec"]
    places = [(pod, OF_POD)] * 2 + [
        (spec[group][0], OF_CONTAINER) for group in ("containers", "initContainers")
    ]
    if windows:
        spec["os"], places = {"name": "windows"}, [(pod, OF_WINDOWS_POD)]
    for _ in range(chance.randint(1, 4)):
        target, choices = chance.choice(places)
        path = chance.choices(list(choices), [len(values) + 3 for values in choices.values()])[0]
        *parents, last = path.split()
        for key in parents:
            target[key] = target.get(key) or {}
            target = target[key]
        target[last] = copy.deepcopy(chance.choice(choices[path]))
        # The API server would refuse these two as invalid before it judged them.
        if last == "privileged":
            target.pop("allowPrivilegeEscalation", None)
        elif last == "procMount":
            spec["hostUsers"] = False
    return pod
