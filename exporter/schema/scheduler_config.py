"""KubeSchedulerConfiguration as it is written. Every field is declared, so that a misspelt one is an error."""

from __future__ import annotations

from typing import Any

from msgspec import field

from exporter.model.meta import Int64, View
from exporter.model.pod import NodeAffinity, SpreadConstraint

ALL = "*"


class Typed(View, frozen=True):
    api_version: str = ""
    kind: str = ""


class PluginReference(View, frozen=True):
    name: str = ""
    weight: int = 0


class PluginSet(View, frozen=True):
    enabled: tuple[PluginReference, ...] = ()
    disabled: tuple[PluginReference, ...] = ()


class Plugins(View, frozen=True):
    multi_point: PluginSet = PluginSet()
    pre_enqueue: PluginSet = PluginSet()
    queue_sort: PluginSet = PluginSet()
    pre_filter: PluginSet = PluginSet()
    filter: PluginSet = PluginSet()
    post_filter: PluginSet = PluginSet()
    pre_score: PluginSet = PluginSet()
    score: PluginSet = PluginSet()
    reserve: PluginSet = PluginSet()
    permit: PluginSet = PluginSet()
    pre_bind: PluginSet = PluginSet()
    bind: PluginSet = PluginSet()
    post_bind: PluginSet = PluginSet()
    placement_generate: PluginSet = PluginSet()
    placement_score: PluginSet = PluginSet()
    pod_group_post_filter: PluginSet = PluginSet()


class PluginConfig(View, frozen=True):
    name: str = ""
    args: Any = None


class WrittenProfile(View, frozen=True):
    scheduler_name: str = ""
    percentage_of_nodes_to_score: int = 0
    plugins: Plugins = Plugins()
    plugin_config: tuple[PluginConfig, ...] = ()


class ManagedResource(View, frozen=True):
    name: str = ""
    ignored_by_scheduler: bool = False


class ExtenderTLS(View, frozen=True):
    """An extender's TLS settings. They are untyped, so that no message quotes a key."""

    insecure: Any = None
    server_name: Any = None
    cert_file: Any = None
    key_file: Any = None
    ca_file: Any = None
    cert_data: Any = None
    key_data: Any = None
    ca_data: Any = None


class Extender(View, frozen=True):
    url_prefix: Any = None
    filter_verb: str = ""
    preempt_verb: str = ""
    prioritize_verb: str = ""
    weight: Int64 = 0
    bind_verb: str = ""
    enable_https: bool = field(default=False, name="enableHTTPS")
    tls_config: ExtenderTLS = ExtenderTLS()
    http_timeout: Any = None
    node_cache_capable: bool = False
    managed_resources: tuple[ManagedResource, ...] = ()
    ignorable: bool = False


class LeaderElection(View, frozen=True):
    leader_elect: bool = True
    lease_duration: Any = None
    renew_deadline: Any = None
    retry_period: Any = None
    resource_lock: str = ""
    resource_name: str = ""
    resource_namespace: str = ""


class ClientConnection(View, frozen=True):
    kubeconfig: str = ""
    accept_content_types: str = ""
    content_type: str = ""
    qps: Any = None
    burst: int = 0


class Configuration(Typed, frozen=True):
    profiles: tuple[WrittenProfile, ...] = ()
    extenders: tuple[Extender, ...] = ()
    parallelism: int = 0
    leader_election: LeaderElection = LeaderElection()
    client_connection: ClientConnection = ClientConnection()
    enable_profiling: bool = False
    enable_contention_profiling: bool = False
    percentage_of_nodes_to_score: int = 0
    pod_initial_backoff_seconds: Int64 = 0
    pod_max_backoff_seconds: Int64 = 0
    delay_cache_until_active: bool = False


class WeightedResource(View, frozen=True):
    name: str = ""
    weight: Int64 = 0


class ShapePoint(View, frozen=True):
    utilization: int = 0
    score: int = 0


class Ratio(View, frozen=True):
    shape: tuple[ShapePoint, ...] = ()


class ScoringStrategy(View, frozen=True):
    type: str = "LeastAllocated"
    resources: tuple[WeightedResource, ...] = ()
    requested_to_capacity_ratio: Ratio = Ratio()


class FitArgs(Typed, frozen=True):
    ignored_resources: tuple[str, ...] = ()
    ignored_resource_groups: tuple[str, ...] = ()
    scoring_strategy: ScoringStrategy = ScoringStrategy()


class NodeAffinityArgs(Typed, frozen=True):
    added_affinity: NodeAffinity = NodeAffinity()


class SpreadArgs(Typed, frozen=True):
    default_constraints: tuple[SpreadConstraint, ...] = ()
    defaulting_type: str = "System"


class BalancedAllocationArgs(Typed, frozen=True):
    resources: tuple[WeightedResource, ...] = ()


class InterPodAffinityArgs(Typed, frozen=True):
    hard_pod_affinity_weight: int = 1
    ignore_preferred_terms_of_existing_pods: bool = False


class PreemptionArgs(Typed, frozen=True):
    min_candidate_nodes_percentage: int = 0
    min_candidate_nodes_absolute: int = 0


class VolumeBindingArgs(Typed, frozen=True):
    bind_timeout_seconds: Int64 = 0
    shape: tuple[ShapePoint, ...] = ()


class DynamicResourcesArgs(Typed, frozen=True):
    filter_timeout: Any = None
    binding_timeout: Any = None


ARGS: dict[str, type[Typed]] = {
    "NodeResourcesFit": FitArgs,
    "NodeAffinity": NodeAffinityArgs,
    "PodTopologySpread": SpreadArgs,
    "NodeResourcesBalancedAllocation": BalancedAllocationArgs,
    "InterPodAffinity": InterPodAffinityArgs,
    "DefaultPreemption": PreemptionArgs,
    "VolumeBinding": VolumeBindingArgs,
    "DynamicResources": DynamicResourcesArgs,
}
