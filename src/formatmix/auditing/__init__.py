"""People check a stratified sample of a corpus or a run, on a page served on loopback."""
