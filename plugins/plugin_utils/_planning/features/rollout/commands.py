"""Applies a user's command to a rollout's controls. Giving the same command again changes nothing."""

from dataclasses import dataclass, replace

from ...._api.errors import InvalidInput
from ...._api.field_errors import did_you_mean
from ...._api.kinds.rollouts import UNSTAGED, Controls, Phase, Progress, RolloutStrategy


@dataclass(frozen=True, slots=True)
class Command:
    """A rollout operation that a user asks for, with the stage or revision that it names."""

    operation: str
    stage: str | None = None
    revision: int | None = None


def apply_command(
    controls: Controls, command: Command, progress: Progress, strategy: RolloutStrategy, request: str
) -> Controls:
    """`request` is a new ID, for a command that is carried out once."""
    asking = replace(controls, request=request, request_target=progress.target, rejects=False)
    match command.operation:
        case "pause" | "resume":
            return replace(controls, paused=command.operation == "pause")
        case "approve":
            return _approving(controls, command.stage or "", progress, strategy)
        case "retry" if progress.has_failed:
            return replace(asking, back_to="", approved_stages=())
        case "reject" if progress.phase is Phase.COMPLETE:
            raise InvalidInput("The rollout is complete, so it has no stage to reject. Use operation: rollback.")
        case "reject" if progress.phase is Phase.PROGRESSING:
            return replace(asking, back_to="", rejects=True)
        case "rollback" if strategy == UNSTAGED and len(progress.history) < 2:
            raise InvalidInput(
                "Earlier revisions are kept only under a rollout, so there is none to go back to. Run the earlier "
                "source again, and give placement.rollout for the next time."
            )
        case "rollback" if back_to := _way_back(command.revision, progress):
            return replace(asking, back_to=back_to)
    return controls


def _approving(controls: Controls, stage: str, progress: Progress, strategy: RolloutStrategy) -> Controls:
    manual = [each.name for each in strategy.stages if each.manual]
    if stage not in manual:
        raise InvalidInput(f"stage: no stage named {stage} has approval: Manual{did_you_mean(stage, manual)}")
    approved = controls.approvals_for(progress)
    if progress.phase is not Phase.PROGRESSING or stage in approved:
        return controls
    return replace(controls, approved_revision=progress.release, approved_stages=(*approved, stage))


def _way_back(number: int | None, progress: Progress) -> str:
    """The revision to go back to; "" where it runs already."""
    earlier = [entry for entry in progress.history if entry.revision != progress.target]
    rolled_back = progress.phase is Phase.ROLLED_BACK
    if number is None:
        good = [entry.revision for entry in earlier if entry.outcome is Phase.COMPLETE]
        if progress.stable not in ("", progress.target):
            return "" if rolled_back else progress.stable
        if not good:
            raise InvalidInput("No earlier revision that was rolled out is kept, so there is none to go back to.")
        return good[-1]
    chosen = next((entry.revision for entry in earlier if entry.number == number), None)
    if chosen is None:
        kept = ", ".join(str(entry.number) for entry in earlier) or "none"
        raise InvalidInput(f"revision: {number} is no earlier revision that is kept. Those are: {kept}.")
    return "" if rolled_back and chosen == progress.stable else chosen
