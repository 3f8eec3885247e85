"""Recorded episodes: reading them, and choosing those that a study replays."""
