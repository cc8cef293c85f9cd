"""Statistics for the regression gate and for reports. Nothing here does I/O."""
