"""What a collection stores: the locked plan, the trial log and the coders' answers."""
