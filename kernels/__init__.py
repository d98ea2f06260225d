"""Compiled stereo algorithms: arrays in, arrays out."""
