"""The stages. Importing a method's module registers it."""

from stereoline.stages import cost, penalty, rectify, refine, sgm
from stereoline.stages.method import METHODS, Method

__all__ = ["METHODS", "Method", "cost", "penalty", "rectify", "refine", "sgm"]
