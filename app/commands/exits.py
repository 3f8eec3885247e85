"""The exit codes of every command."""

BAD_INPUT = 2
UNTRUSTED_FIT = 3
ERROR_FINDING = 4
INCOMPLETE = 5
INTERRUPTED = 130
