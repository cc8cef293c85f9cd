"""What the features share: the run, its subjects, trust, the runner and the pipeline."""
