"""Flows: sequences of storage steps, checked whole and then run with their caller's scopes."""

from rowkeep.flows.handlers import run_flow, run_step
from rowkeep.flows.loading import load_flow

__all__ = ["load_flow", "run_flow", "run_step"]
