"""Collecting trials. The core knows no particular task:

interface.py   what a task provides: its trials, a request for each, a score for each reply
locking/       the protocol is planned and frozen before the first request
runner/        `collect` asks what the log lacks, side by side and within the budget
client/        an endpoint, a Python function or a scripted player answers
scoring.py     a raw reply becomes a status and values
user_code.py   loads and hashes a study's own functions

tasks/ builds on it: games, replay, users' own tasks with their conversations, and graders.
"""
