async def explain_regressions(scope, runner, results):  # type: ignore
    return None
