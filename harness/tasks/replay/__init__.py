"""Replaying recorded episodes under declared edits."""
