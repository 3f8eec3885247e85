"""A user's own task, declared under [task]."""
