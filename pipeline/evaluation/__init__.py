"""Scoring disparity maps against the truth."""
