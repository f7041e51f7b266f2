"""The keys of a pod template that Kubernetes knows and the fit does not read."""

from __future__ import annotations

from exporter.model import meta, pod, volumes

IGNORED: dict[type, list[str]] = {
    view: keys.split()
    for view, keys in {
        meta.Meta: """generateName uid resourceVersion generation creationTimestamp deletionGracePeriodSeconds
            finalizers managedFields selfLink""",
        pod.Template: "apiVersion kind status",
        pod.TemplateSpec: """ephemeralContainers restartPolicy terminationGracePeriodSeconds dnsPolicy os
            serviceAccountName serviceAccount automountServiceAccountToken shareProcessNamespace imagePullSecrets
            hostname subdomain hostAliases dnsConfig readinessGates enableServiceLinks setHostnameAsFQDN
            hostnameOverride evictionResponders""",
        pod.TemplateContainer: """image workingDir envFrom env resizePolicy tty
            volumeDevices livenessProbe readinessProbe startupProbe lifecycle terminationMessagePath
            terminationMessagePolicy imagePullPolicy stdin stdinOnce""",
        pod.Requirements: "claims",
        pod.PodResourceClaim: "source",
        pod.Port: "name",
        volumes.Volume: """gitRepo secret nfs glusterfs flexVolume cephfs flocker downwardAPI fc azureFile
            configMap vsphereVolume quobyte photonPersistentDisk projected scaleIO storageos csi image""",
        volumes.ClaimName: "readOnly",
        volumes.PersistentVolumeClaim: "apiVersion kind",
        volumes.ClaimSpec: "dataSource dataSourceRef",
        volumes.ClaimResources: "limits",
    }.items()
}

# An unknown key in these may be a field of a newer Kubernetes. In any other view it would bear on the fit.
OPEN = frozenset({meta.Meta, pod.TemplateSpec, pod.TemplateContainer, pod.Port, volumes.Volume, volumes.ClaimSpec})

# Views that declare a few of many keys, none of whose others could be a slip that changes the count.
UNCHECKED = frozenset(
    {
        *(
            meta.Annotations,
            meta.Owner,
            pod.SecurityContext,
            pod.Capabilities,
            pod.SecurityProfile,
            pod.Named,
            pod.Present,
            pod.SchedulingGroup,
            pod.WorkloadReference,
        ),
        *(pod.RestartRule, pod.VolumeMount),
        *(volumes.GceDisk, volumes.DiskById, volumes.AzureDisk, volumes.IscsiDisk, volumes.RbdDisk),
        *(volumes.HostPath, volumes.EmptyDir, volumes.Phase),
    }
)

# Views whose content a probe's count does not depend on, so that no slip in them is an error.
UNREAD = frozenset({pod.PreferredNodeTerm})

# Keys that bear on the fit, and where they belong: found anywhere else, they were indented wrongly.
HOMES = {
    **dict.fromkeys(("requests", "limits"), "resources"),
    **dict.fromkeys(("cpu", "memory"), "resources.requests"),
    **dict.fromkeys(("nodeAffinity", "podAffinity", "podAntiAffinity"), "spec.affinity"),
    **dict.fromkeys(("resources", "ports"), "a container"),
    "hostPort": "a container's ports",
    "labels": "metadata",
    "claimName": "persistentVolumeClaim",
    **dict.fromkeys(
        (
            *("containers", "initContainers", "nodeSelector", "affinity", "tolerations", "topologySpreadConstraints"),
            *("volumes", "hostNetwork", "priorityClassName", "runtimeClassName"),
        ),
        "the pod's spec",
    ),
}
