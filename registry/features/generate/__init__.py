"""Cases that a model writes for untested lines: saved by `registry generate`, shown by `diff`."""

from registry.engine.run import WRITER, FollowUp, Run


def follow_ups(run: Run) -> list[FollowUp]:
    if run.options.command == "generate":
        from registry.features.generate.command import Generate

        return [Generate(run, change) for change in run.prompt_changes]
    if run.one_sided or not (model := run.policy.models.get(WRITER)):
        return []
    from registry.features.generate.in_diff import DraftedCases
    from registry.features.lines import edited_prompts

    return [DraftedCases(run, c, edits, model) for c, edits in edited_prompts(run) if c.base]
