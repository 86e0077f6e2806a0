"""A Job's `ttlSecondsAfterFinished`, which a member gets only once the hub knows how the Job has ended there.

Sent with the Job, it could make it vanish unseen, which looks like a Job that was lost and must run again. The member
counts from the Job's end all the same, so a late TTL is only as late as the reconciler.
"""

from ..._api import names
from ..._api.editing import with_value, without_at
from ..._api.objects import GroupKind, Object, annotations_of, dig
from ..._api.ownership import with_metadata
from ..._api.resources import JOB

_TTL = "ttlSecondsAfterFinished"


def with_ttl(manifest: Object, template: Object, *, finished: bool) -> Object:
    """`manifest` is pruned, so a TTL in it is an override's."""
    ttl = dig(manifest, "spec", _TTL, default=dig(template, "spec", _TTL))
    if ttl is None or GroupKind.of(manifest) != JOB.group_kind:
        return manifest
    if finished:
        return with_value(manifest, ("spec", _TTL), ttl)
    return with_metadata(without_at(manifest, ("spec",), _TTL), annotations={names.WITHHELD_TTL_ANNOTATION: str(ttl)})


def has_ttl(job: Object) -> bool:
    is_set = dig(job, "spec", _TTL) is not None or names.WITHHELD_TTL_ANNOTATION in annotations_of(job)
    return is_set and GroupKind.of(job) == JOB.group_kind
