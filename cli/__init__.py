"""The `titerwatch` command. Commands import their work when called, so that `--help` stays quick."""
