"""The kinds of operators and job frameworks, one module for each project."""

from exporter.workloads.adapters.operators import (
    cloudnative_pg,
    elastic,
    job_set,
    kubeflow,
    leader_worker_set,
    prometheus,
    ray,
    scaled_job,
    strimzi,
    volcano,
)
from exporter.workloads.adapters.pod_sets import PodSetsAdapter

OPERATOR_ADAPTERS: tuple[type[PodSetsAdapter], ...] = (
    cloudnative_pg.PostgresClusterAdapter,
    cloudnative_pg.PoolerAdapter,
    strimzi.KafkaAdapter,
    strimzi.KafkaNodePoolAdapter,
    strimzi.KafkaConnectAdapter,
    strimzi.KafkaMirrorMakerAdapter,
    strimzi.KafkaBridgeAdapter,
    prometheus.PrometheusAdapter,
    prometheus.PrometheusAgentAdapter,
    prometheus.AlertmanagerAdapter,
    prometheus.ThanosRulerAdapter,
    elastic.ElasticsearchAdapter,
    *elastic.APPLICATION_ADAPTERS,
    ray.RayClusterAdapter,
    ray.RayJobAdapter,
    ray.RayServiceAdapter,
    job_set.JobSetAdapter,
    leader_worker_set.LeaderWorkerSetAdapter,
    *kubeflow.TRAINING_JOB_ADAPTERS,
    scaled_job.ScaledJobAdapter,
    volcano.VolcanoJobAdapter,
)
