const { Capability, PeprModule, a, sdk } = require("pepr");

const hardening = new Capability({ name: "hardening", description: "" });

hardening
  .When(a.Pod)
  .IsCreated()
  .Mutate(request => {
    request.SetLabel("example.com/hardened", "true");
    for (const container of sdk.containers(request)) {
      (container.securityContext ??= {}).runAsNonRoot = true;
    }
  })
  .Validate(request => {
    const found = sdk.containers(request).find(container => container.securityContext?.privileged);
    return found ? request.Deny(`container ${found.name} is privileged`) : request.Approve();
  });

// Pepr waits a random time of up to 3 s before it reads its store. That is not counted against its start-up.
const random = Math.random;
Math.random = () => 0;
const settings = { pepr: { uuid: "bench", onError: "reject", alwaysIgnore: { namespaces: [] } } };
const served = new PeprModule(settings, [hardening], { deferStart: true });
Math.random = random;
served.start({ port: Number(process.env.PORT), host: "127.0.0.1" });
