"""Collecting trials. Read `core/` first: it stands alone, and the rest is built on it.

core/          plan a task's trials, ask for the missing ones, store each reply, resume
client/        who answers: an endpoint, a Python function or a scripted player
locking/       the plan is frozen before the first request, and later changes are recorded
collect.py     joins those three
consent.py     what a study that somebody sent may not do unasked
tasks/         games, replay, users' own tasks with their conversations, and graders
user_code.py   loads and hashes a study's own functions
"""
