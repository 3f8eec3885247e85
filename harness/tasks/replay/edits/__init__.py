"""The edits that make a cell's prompt from a recorded one."""
