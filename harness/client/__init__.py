"""Reaching a model: which models a run asks, one call for every kind, and what errors mean."""
