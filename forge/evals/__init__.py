"""Measuring a model: the suites behind `forge eval` and the checks behind `forge doctor`."""
