"""What the commands and the API do with a source. Start reading at `analysis`."""
