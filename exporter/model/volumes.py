"""Views of volumes, claims and the storage API."""

from __future__ import annotations

from typing import NamedTuple

from msgspec import field

from exporter.model.meta import Int32, Meta, Object, View
from exporter.model.quantity import ZERO, Quantity, Resources
from exporter.model.selectors import LabelSelector, NodeSelector

NO_PROVISIONER = "kubernetes.io/no-provisioner"
_PORTWORX = "kubernetes.io/portworx-volume"
# In-tree plugins whose volumes count against a CSI driver's attach limit.
MIGRATED_DRIVERS = {
    "kubernetes.io/aws-ebs": "ebs.csi.aws.com",
    "kubernetes.io/gce-pd": "pd.csi.storage.gke.io",
    "kubernetes.io/azure-disk": "disk.csi.azure.com",
    "kubernetes.io/cinder": "cinder.csi.openstack.org",
    _PORTWORX: "pxd.portworx.com",
}


class Attachable(NamedTuple):
    """A volume as attach limits count it. With a `plugin`, only on nodes that list that as migrated."""

    driver: str
    handle: str
    plugin: str = ""

    @classmethod
    def provisioned_by(cls, provisioner: str, handle: str) -> Attachable:
        if provisioner in MIGRATED_DRIVERS:
            return cls(MIGRATED_DRIVERS[provisioner], handle, provisioner if provisioner == _PORTWORX else "")
        return cls(provisioner, handle)


class GceDisk(View, frozen=True):
    pd_name: str = ""
    read_only: bool = False


class DiskById(View, frozen=True):
    volume_id: str = field(default="", name="volumeID")


class AzureDisk(View, frozen=True):
    disk_uri: str = field(default="", name="diskURI")


class IscsiDisk(View, frozen=True):
    iqn: str = ""
    read_only: bool = False


class RbdDisk(View, frozen=True):
    monitors: tuple[str, ...] = ()
    pool: str = "rbd"
    image: str = ""
    read_only: bool = False


class InTreeSource(View, frozen=True):
    gce_persistent_disk: GceDisk | None = None
    aws_elastic_block_store: DiskById | None = None
    azure_disk: AzureDisk | None = None
    cinder: DiskById | None = None
    portworx_volume: DiskById | None = None

    @property
    def migrated(self) -> Attachable | None:
        for plugin, handle in (
            ("gce-pd", self.gce_persistent_disk and self.gce_persistent_disk.pd_name),
            ("aws-ebs", self.aws_elastic_block_store and self.aws_elastic_block_store.volume_id),
            ("azure-disk", self.azure_disk and self.azure_disk.disk_uri),
            ("cinder", self.cinder and self.cinder.volume_id),
            ("portworx-volume", self.portworx_volume and self.portworx_volume.volume_id),
        ):
            if handle:
                return Attachable.provisioned_by(f"kubernetes.io/{plugin}", handle)
        return None


class ClaimResources(View, frozen=True):
    requests: Resources = {}


class ClaimSpec(View, frozen=True):
    access_modes: tuple[str, ...] = ()
    selector: LabelSelector | None = None
    resources: ClaimResources = ClaimResources()
    volume_name: str = ""
    storage_class_name: str | None = None
    volume_mode: str = "Filesystem"
    volume_attributes_class_name: str = ""

    @property
    def size(self) -> Quantity:
        return self.resources.requests.get("storage", ZERO)


class Phase(View, frozen=True):
    phase: str = ""


class PersistentVolumeClaim(Object, frozen=True):
    spec: ClaimSpec = ClaimSpec()
    status: Phase = Phase()

    @property
    def class_name(self) -> str | None:
        """The claim's class. None leaves the choice to the cluster's default, and empty asks for no class."""
        annotated = self.metadata.annotations.storage_class
        return self.spec.storage_class_name if annotated is None else annotated

    @property
    def is_bound(self) -> bool:
        return bool(self.spec.volume_name) and self.metadata.annotations.bind_completed is not None


class ClaimName(View, frozen=True):
    claim_name: str = ""


class Ephemeral(View, frozen=True):
    volume_claim_template: PersistentVolumeClaim = PersistentVolumeClaim()


class EmptyDir(View, frozen=True):
    """An emptyDir volume, of which only the presence matters."""


class HostPath(View, frozen=True):
    """A hostPath volume, of which only the presence matters."""


class Volume(InTreeSource, frozen=True):
    name: str = ""
    persistent_volume_claim: ClaimName | None = None
    ephemeral: Ephemeral | None = None
    iscsi: IscsiDisk | None = None
    rbd: RbdDisk | None = None
    host_path: HostPath | None = None
    empty_dir: EmptyDir | None = None

    @property
    def is_scheduled(self) -> bool:
        """Whether any filter reads this volume, unlike a ConfigMap, a Secret or an emptyDir."""
        return bool(
            self.persistent_volume_claim
            or self.ephemeral
            or self.iscsi
            or self.rbd
            or self.gce_persistent_disk
            or self.aws_elastic_block_store
            or self.azure_disk
            or self.cinder
            or self.portworx_volume
        )

    @property
    def exclusive_disks(self) -> list[tuple[tuple[str, ...], bool]]:
        """The identities of an inline disk that one pod on a node may use, each with whether readers may share it."""
        if self.gce_persistent_disk:
            return [(("gce", self.gce_persistent_disk.pd_name), self.gce_persistent_disk.read_only)]
        if self.aws_elastic_block_store:
            return [(("ebs", self.aws_elastic_block_store.volume_id), False)]
        if self.iscsi:
            return [(("iscsi", self.iscsi.iqn), self.iscsi.read_only)]
        if rbd := self.rbd:
            return [(("rbd", monitor, rbd.pool, rbd.image), rbd.read_only) for monitor in rbd.monitors]
        return []


class CsiSource(View, frozen=True):
    driver: str = ""
    volume_handle: str = ""


class ClaimReference(View, frozen=True):
    namespace: str = ""
    name: str = ""


class VolumeNodeAffinity(View, frozen=True):
    required: NodeSelector | None = None


class PersistentVolumeSpec(InTreeSource, frozen=True):
    capacity: Resources = {}
    access_modes: tuple[str, ...] = ()
    claim_ref: ClaimReference | None = None
    storage_class_name: str = ""
    volume_mode: str = "Filesystem"
    volume_attributes_class_name: str = ""
    node_affinity: VolumeNodeAffinity = VolumeNodeAffinity()
    csi: CsiSource | None = None


class PersistentVolume(Object, frozen=True):
    spec: PersistentVolumeSpec = PersistentVolumeSpec()
    status: Phase = Phase("Available")

    @property
    def class_name(self) -> str:
        annotated = self.metadata.annotations.storage_class
        return self.spec.storage_class_name if annotated is None else annotated

    @property
    def size(self) -> Quantity:
        return self.spec.capacity.get("storage", ZERO)

    @property
    def attachable(self) -> Attachable | None:
        csi = self.spec.csi
        return Attachable(csi.driver, csi.volume_handle) if csi else self.spec.migrated


class TopologyRequirement(View, frozen=True):
    key: str = ""
    values: tuple[str, ...] = ()


class TopologyTerm(View, frozen=True):
    match_label_expressions: tuple[TopologyRequirement, ...] = ()


class DatedMeta(Meta, frozen=True):
    creation_timestamp: str | None = None


class StorageClass(Object, frozen=True):
    metadata: DatedMeta = DatedMeta()
    provisioner: str = ""
    volume_binding_mode: str = "Immediate"
    allowed_topologies: tuple[TopologyTerm, ...] = ()

    @property
    def is_default(self) -> bool:
        return "true" in (self.metadata.annotations.default_class, self.metadata.annotations.beta_default_class)

    @property
    def provisions(self) -> bool:
        return self.provisioner not in ("", NO_PROVISIONER)

    @property
    def waits_for_consumer(self) -> bool:
        return self.volume_binding_mode == "WaitForFirstConsumer"


class AttachLimit(View, frozen=True):
    count: Int32 | None = None


class CsiNodeDriver(View, frozen=True):
    name: str = ""
    topology_keys: tuple[str, ...] | None = None  # the API server sends null for none
    allocatable: AttachLimit = AttachLimit()


class CsiNodeSpec(View, frozen=True):
    drivers: tuple[CsiNodeDriver, ...] | None = None  # the API server sends null for none


class CsiNode(Object, frozen=True):
    spec: CsiNodeSpec = CsiNodeSpec()


class CsiDriverSpec(View, frozen=True):
    storage_capacity: bool = False
    prevent_pod_scheduling_if_missing: bool = False
    attach_required: bool = True


class CsiDriver(Object, frozen=True):
    spec: CsiDriverSpec = CsiDriverSpec()


class CsiStorageCapacity(Object, frozen=True):
    storage_class_name: str = ""
    node_topology: LabelSelector | None = None
    capacity: Quantity | None = None
    maximum_volume_size: Quantity | None = None


class AttachmentSource(View, frozen=True):
    persistent_volume_name: str = ""


class VolumeAttachmentSpec(View, frozen=True):
    attacher: str = ""
    node_name: str = ""
    source: AttachmentSource = AttachmentSource()


class VolumeAttachment(Object, frozen=True):
    spec: VolumeAttachmentSpec = VolumeAttachmentSpec()
