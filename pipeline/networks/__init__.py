"""The networks, and the files of their weights. Only `weights` and `architectures` load without torch."""
