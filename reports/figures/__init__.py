"""The figures that a `Display` can name. Each module has `draw(exhibit) -> list[Block]`."""
