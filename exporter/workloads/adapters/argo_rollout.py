"""Argo Rollouts, and the PodTemplates that one may take its template from."""

from functools import cache, partial

import numpy as np

from exporter.admission.diagnostics import Diagnostics
from exporter.cluster.columns import NO_ROWS, Ints
from exporter.cluster.snapshot import Snapshot
from exporter.model import kinds
from exporter.model.errors import InputError
from exporter.model.meta import Labels
from exporter.model.rollouts import ROLLOUT_HASH, RolloutProgress, Stage
from exporter.model.workload_kinds import POD_TEMPLATES, further_kind
from exporter.model.workloads import Workload
from exporter.schema.plain_data import value_at
from exporter.workloads.adapter import Adapter, Factory
from exporter.workloads.adapters.deployment import RollingAdapter
from exporter.workloads.controller import PodFactory, Update
from exporter.workloads.lookup import stored_workload
from exporter.workloads.reshaping import Body, common_fields, map_at
from exporter.workloads.revisions import NextPod, Revisions, is_same_pod
from exporter.workloads.staged_update import StagedUpdate

ROLLOUTS = further_kind("Rollout", "argoproj.io/v1alpha1")


class RolloutAdapter(RollingAdapter):
    KIND, SHORT_NAMES, CHILD_KIND, REVISION_LABEL = ROLLOUTS, ("ro",), kinds.REPLICA_SETS, ROLLOUT_HASH
    OTHER_KINDS_READ = (kinds.DEPLOYMENTS, POD_TEMPLATES)

    @staticmethod
    def spec_in(body: Body) -> Body:
        spec, strategy = map_at(body, "spec"), map_at(body, "spec.strategy")
        is_past_preview = value_at(body, "status.blueGreen.scaleUpPreviewCheckPoint") is True
        step = 1 if is_past_preview else value_at(body, "status.currentStepIndex")
        progress = {"stableRevision": value_at(body, "status.stableRS"), "step": step}
        return common_fields(body) | {
            "workloadRef": spec.get("workloadRef"),
            "strategy": strategy | {"rollingUpdate": strategy.get("canary"), "progress": progress},
            "surge": None,
        }

    @staticmethod
    def revision_in(body: Body) -> object:
        return value_at(body, "status.currentPodHash")

    @staticmethod
    def with_template(workload: Workload, snapshot: Snapshot) -> Workload:
        reference, meta = workload.spec.workload_ref, workload.metadata
        if reference is None:
            return workload
        for kind in (kinds.DEPLOYMENTS, kinds.REPLICA_SETS, POD_TEMPLATES):
            if reference.kind == kind.name and reference.api_version.rpartition("/")[0] in ("", kind.group):
                return workload.with_template_of(stored_workload(kind, reference.name, meta.namespace, snapshot))
        raise InputError(f"Rollout {meta.name}: spec.workloadRef must name a Deployment, ReplicaSet or PodTemplate")

    def _may_own(self, owner: str, labels: Labels) -> bool:
        return owner == f"ReplicaSet/{self.name}-{labels.get(ROLLOUT_HASH)}"

    def _next_pods(self, revisions: Revisions, diagnostics: Diagnostics) -> list[NextPod]:
        if (canary := self.workload.spec.strategy.canary) and canary.fault:
            raise InputError(f"Rollout {self.name}: spec.strategy.canary.{canary.fault}")
        return revisions.by_status(ROLLOUT_HASH)

    @property
    def _progress(self) -> RolloutProgress:
        return self.stored.spec.strategy.progress if self.stored else RolloutProgress()

    @property
    def _revision(self) -> str:
        """The hash of its template, if the cluster has that revision already."""
        if not self.is_edited:
            return self.stored.status.update_revision if self.stored else ""
        same = filter(self._has_template_of, self.children if self.workload.spec.template_digest else ())
        return next((child.template.metadata.labels.get(ROLLOUT_HASH, "") for child in same), "")

    def _replica_set(self, revision: str) -> Workload | None:
        return self.snapshot[kinds.REPLICA_SETS].get(f"{self.name}-{revision}", self.namespace)

    def _stages_left(self, replicas: int) -> list[Stage]:
        """An update that is under way starts again if its template or its steps change."""
        strategy, stored = self.workload.spec.strategy, (self.stored or self.workload).spec.strategy
        has_other_steps = (strategy.canary and strategy.canary.steps) != (stored.canary and stored.canary.steps)
        return strategy.stages(replicas, 0 if self.is_edited or has_other_steps else max(0, self._progress.step))

    def outdated_rows(self) -> Ints:
        """A ReplicaSet of the same template keeps its pods, as in a rollback."""
        return self._rows_not_labelled(ROLLOUT_HASH, self._revision) if self._revision else super().outdated_rows()

    def surge(self, replicas: int, diagnostics: Diagnostics) -> int:
        surge = super().surge(replicas, diagnostics)
        if surge and self.workload.spec.strategy.keeps_revisions_apart:
            diagnostics.mark_inexact(
                "antiAffinity keeps a new revision off the old one's nodes, so an update has less room"
            )
        # Where the replicas are raised with the template, the stable revision gets them first.
        return surge + max(0, replicas - len(self.rows)) if surge and self.is_edited else surge

    def revisions_to_scale(self, replicas: int) -> list[tuple[Workload, int]]:
        """An update that is under way keeps its step's shares of the new replicas."""
        new, stable = self._replica_set(self._revision), self._replica_set(self._progress.stable_revision)
        if not (new and stable and new != stable and new.replicas and (stages := self._stages_left(replicas))):
            return []
        return [(stable, stages[0].stable), (new, stages[0].new)]

    def scale(self, replicas: int, new: Factory) -> Update:
        """A first deployment skips the steps. An update does not, even if the stable revision has no pods."""
        if self.is_edited and self._progress.stable_revision and not (len(self.rows) or self.workload.spec.paused):
            return self.roll_out(replicas, NO_ROWS, new, new, Diagnostics())
        return super().scale(replicas, new)

    def roll_out(self, replicas: int, outdated: Ints, new: Factory, old: Factory, diagnostics: Diagnostics) -> Update:
        strategy, stable_revision, abandoned = self.workload.spec.strategy, self._progress.stable_revision, NO_ROWS
        if not (stages := self._stages_left(replicas)):
            return super().roll_out(replicas, outdated, new, old, diagnostics)
        if strategy.keeps_revisions_apart:
            diagnostics.mark_inexact("antiAffinity between its revisions is not modelled")
        if (
            stable_revision and stable_revision == self._revision
        ):  # promoted already, or rolled back: it skips the steps
            stages = [Stage(replicas, len(outdated))] * strategy.is_routed + [Stage(replicas, 0)]
        elif stable_revision:
            abandoned = np.intersect1d(outdated, self._rows_not_labelled(ROLLOUT_HASH, stable_revision))
        update = StagedUpdate(strategy, replicas, np.setdiff1d(self.rows, outdated), outdated, abandoned)
        return update.through(stages, new, cache(partial(self._stable_pods, old, diagnostics)))

    def _stable_pods(self, old: Factory, diagnostics: Diagnostics) -> PodFactory:
        """`old` makes pods of the stored template, which during an update is not the stable one."""
        stable = self._replica_set(self._progress.stable_revision)
        if stable and self.stored and not is_same_pod(stable.template.spec, self.stored.template.spec):
            diagnostics.mark_inexact(
                "new pods of the Rollout's stable revision are counted like those of its latest revision"
            )
        return old()


class PodTemplateAdapter(Adapter):
    KIND, HAS_REPLICAS, ROLLS_OUT = POD_TEMPLATES, False, True

    @staticmethod
    def spec_in(body: Body) -> Body:
        return {"template": body.get("template")}
