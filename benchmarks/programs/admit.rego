package system

denials contains message if {
	some container in input.request.object.spec.containers
	container.securityContext.privileged
	message := sprintf("container %s is privileged", [container.name])
}

main := {
	"apiVersion": "admission.k8s.io/v1",
	"kind": "AdmissionReview",
	"response": {
		"uid": input.request.uid,
		"allowed": count(denials) == 0,
		"status": {"message": concat("; ", denials)},
	},
}
